import { h, set } from "./dom.js";
import { clock } from "./format.js";

const width = 1000;
const height = 100;
const longestGap = 7; // seconds without a sample, after which a line is broken

// The charts share their cursor, which is a time or null.
let cursor = null;

// chart shows lines of {label, tone, now, points: [[time, value]]} from one time to another.
export function chart({ title, lines, from, to, format, least }) {
  const visible = lines.map((line) => ({ ...line, points: line.points.filter(([time]) => time >= from) }));
  const top = roundUp(Math.max(least, ...visible.flatMap((line) => line.points.map(([, value]) => value))));
  const x = (time) => ((time - from) / (to - from)) * width;
  const y = (value) => height - (value / top) * height;
  const at = cursor >= from ? cursor : null;

  const point = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    cursor = from + ((event.clientX - box.left) / box.width) * (to - from);
  };
  const step = ({ key }) => {
    const way = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (way) cursor = Math.min(Math.max((at ?? to) + (way * (to - from)) / 50, from), to);
  };
  const leave = set(() => (cursor = null));

  return h("section.card.chart",
    h("div.heading", h("h2", title), h("span.muted", at && clock(at))),
    h("div.readings", visible.map((line) => {
      const value = at ? nearest(line.points, at) : line.now;
      return h("div.reading", { class: line.tone }, h("b", value == null ? "–" : format(value)), h("span", h("i.dot"), line.label));
    })),
    h("div.plot", { tabindex: 0, role: "img", "aria-label": `${title} over time. The arrow keys move through it.`, onpointermove: set(point), onpointerleave: leave, onkeydown: set(step), onblur: leave },
      h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" },
        [0, height / 2, height].map((level) => h("line.grid", { x1: 0, x2: width, y1: level, y2: level })),
        visible.map((line) => {
          const runs = unbroken(line.points).map((run) => run.map(([time, value]) => [x(time).toFixed(1), y(value).toFixed(1)]));
          return [
            h("path.area", { class: line.tone, d: runs.map((run) => `M${run[0][0]},${height}L${run.join("L")}V${height}Z`).join("") }),
            h("path.line", { class: line.tone, d: runs.map((run) => `M${run.join("L")}`).join("") }),
          ];
        }),
        at && h("line.cursor", { x1: x(at), x2: x(at), y1: 0, y2: height })),
      h("span.level.top", format(top)), h("span.level.middle", format(top / 2))),
    h("div.axis", [from, (from + to) / 2, to].map((time) => h("span", clock(time)))));
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((factor) => factor * power >= value) * power;
}

function nearest(points, time) {
  const distance = (point) => Math.abs(point[0] - time);
  const found = points.reduce((best, point) => (distance(point) < distance(best) ? point : best), [Infinity]);
  return distance(found) < longestGap ? found[1] : null;
}

function unbroken(points) {
  const runs = [];
  points.forEach((point, i) => (i > 0 && point[0] - points[i - 1][0] < longestGap ? runs.at(-1).push(point) : runs.push([point])));
  return runs;
}
