import { h } from "./dom.js";
import { bytes, plural } from "./format.js";

// visible spells out the characters that would hide or reorder text, as JSON would.
export const visible = (text) => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => (c === "\n" ? c : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`));

function linesOf(view) {
  if (view.omitted_bytes) return [`(${bytes(view.omitted_bytes)}, too large to show)`];
  const print = (value) => visible(JSON.stringify(value, null, 2));
  return [view.body === undefined ? "(no body)" : print(view.body), ...(view.meta ? [`$meta ${print(view.meta)}`] : [])].join("\n").split("\n");
}

function coloured(line) {
  const [, indent, name, value, comma] = /^(\s*)("(?:[^"\\]|\\.)*": )?(.*?)(,?)$/s.exec(line);
  const kind = value.startsWith('"') ? "text" : /^[-\dtfn]/.test(value) ? "literal" : null;
  return [indent, name && h("span.key", name), h("span", { class: kind }, value), comma];
}

// compare returns each line as [mark, text]. A comma that a new neighbour has brought is no change.
function compare(before, after) {
  const [a, b] = [before, after].map((lines) => lines.map((line) => line.replace(/,$/, "")));
  if (a.length * b.length > 4e6) return after.map((line) => ["", line]);
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  }
  const marked = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) marked.push(["", after[(i++, j++)]]);
    else if (i < a.length && (j === b.length || common[i + 1][j] >= common[i][j + 1])) marked.push(["removed", before[i++]]);
    else marked.push(["added", after[j++]]);
  }
  return marked;
}

// fold leaves out the lines that are far from any change.
function fold(marked) {
  const near = (at) => marked.slice(Math.max(at - 2, 0), at + 3).some(([mark]) => mark);
  const kept = [];
  marked.forEach((line, at) => {
    if (near(at)) kept.push(line);
    else if (kept.at(-1)?.[0] === "folded") kept.at(-1)[1]++;
    else kept.push(["folded", 1]);
  });
  return kept;
}

export const same = (a, b) => linesOf(a).join("\n") === linesOf(b).join("\n");

// code shows a record and, given an earlier state of it, marks what has changed.
export function code(view, { before, folded } = {}) {
  const marked = before ? compare(linesOf(before), linesOf(view)) : linesOf(view).map((line) => ["", line]);
  return h("pre.code", { tabindex: 0 }, (folded ? fold(marked) : marked).map(([mark, line]) =>
    h({ added: "ins", removed: "del" }[mark] ?? "div", { class: mark }, mark === "folded" ? `… ${plural(line, "line")}` : coloured(line))));
}
