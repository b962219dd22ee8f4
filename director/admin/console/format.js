const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n);
export const brief = (n) => compact.format(n).replace("K", "k");
export const rate = (n) => `${brief(n >= 10 ? Math.round(n) : n)}/s`;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });
export const sum = (list, of) => list.reduce((total, item) => total + of(item), 0);

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const s = Math.round(seconds);
  if (s < 60) return `${s} s`;
  const two = (large, small, names) => `${Math.floor(s / large)} ${names[0]}` + (s % large >= small ? ` ${Math.floor((s % large) / small)} ${names[1]}` : "");
  if (s < 3600) return two(60, 1, ["min", "s"]);
  return s < 86400 ? two(3600, 60, ["h", "min"]) : two(86400, 3600, ["d", "h"]);
}

// between takes two of director's times, so the browser's clock plays no part.
export const between = (from, to) => duration(Math.max(Math.round((Date.parse(to) - Date.parse(from)) / 1000), 1));
