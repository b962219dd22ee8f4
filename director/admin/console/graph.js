import { empty, h, set } from "./dom.js";
import { brief, duration, plural, rate, sum } from "./format.js";

// A column has rows of one height, so the edges can be drawn without measuring anything.
const columns = [
  { kind: "input", title: "Inputs", row: 84, most: 6 },
  { kind: "route", title: "Routes", row: 46, most: 11 },
  { kind: "target", title: "Targets", row: 84, most: 6 },
];

export const graphState = { selected: null, search: "", showAll: false };

export const keyOf = (node) => `${node.kind}/${node.name}`;

// nodesOf returns the inputs, routes and targets of a status.
export const nodesOf = (status) => [status.inputs, status.routes.map((route) => ({ ...route, kind: "route" })), status.targets];

// around returns the keys of some nodes, and of all that share a route with them.
function around(routes, wanted) {
  const found = new Set(wanted);
  for (const route of routes) {
    const ends = [route.inputs.map((name) => `input/${name}`), route.targets.map((name) => `target/${name}`)];
    if (![keyOf(route), ...ends.flat()].some((key) => wanted.has(key))) continue;
    found.add(keyOf(route));
    // Of a route's other inputs, none has to do with a wanted input, and so for targets.
    for (const end of ends) if (wanted.has(keyOf(route)) || !end.some((key) => wanted.has(key))) end.forEach((key) => found.add(key));
  }
  return found;
}

// choose keeps, in their order, the nodes that matter most. Counts change their ranks more slowly than rates would.
function choose(nodes, most, related) {
  if (graphState.showAll || nodes.length <= most) return nodes;
  const rank = (node) => [keyOf(node) === graphState.selected, Boolean(node.trouble), related.has(keyOf(node)), (node.in ?? node.records.in).toPrecision(1)].map(Number);
  const ranked = nodes.map((node) => [node, rank(node)]).sort(([, a], [, b]) => b.map((n, i) => n - a[i]).find(Boolean) ?? 0);
  const kept = new Set(ranked.slice(0, most).map(([node]) => node));
  return nodes.filter((node) => kept.has(node));
}

// untangle sorts the inputs and the targets by the mean place of their routes, so that few edges cross.
function untangle([inputs, routes, targets]) {
  const sorted = (nodes, end) => {
    const place = new Map(nodes.map((node) => {
      const places = routes.flatMap((route, at) => (route[end].includes(node.name) ? [at] : []));
      return [node, places.length > 0 ? sum(places, Number) / places.length : routes.length];
    }));
    return nodes.toSorted((a, b) => place.get(a) - place.get(b));
  };
  return [sorted(inputs, "inputs"), routes, sorted(targets, "targets")];
}

export function graph(status) {
  const all = nodesOf(status);
  const search = graphState.search.trim().toLowerCase();
  const found = around(all[1], new Set(all.flat().filter((node) => node.name.toLowerCase().includes(search)).map(keyOf)));
  const related = around(all[1], new Set([graphState.selected]));
  const matching = all.map((nodes) => nodes.filter((node) => found.has(keyOf(node))));
  const shown = untangle(matching.map((nodes, i) => choose(nodes, columns[i].most, related)));
  const hidden = matching.flat().length - shown.flat().length;
  const faded = (...keys) => graphState.selected && !keys.every((key) => related.has(key)) && "faded";

  const height = Math.max(...shown.map((nodes, i) => nodes.length * columns[i].row));
  // Short columns are centred, but within the first screen.
  const margins = shown.map((nodes, i) => Math.max(Math.min(height, 510) - nodes.length * columns[i].row, 0) / 2);
  const middles = new Map(shown.flatMap((nodes, i) => nodes.map((node, at) => [keyOf(node), margins[i] + (at + 0.5) * columns[i].row])));
  const busiest = Math.max(1, ...shown[1].map((route) => route.rate));

  const edges = (kind) => h("svg.edges", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", style: `height:${height}px`, "aria-hidden": "true" },
    shown[1].flatMap((route) => route[`${kind}s`].filter((name) => middles.has(`${kind}/${name}`)).map((name) => {
      const ends = [`${kind}/${name}`, keyOf(route)];
      const [left, right] = (kind === "input" ? ends : ends.toReversed()).map((key) => middles.get(key));
      const end = all[kind === "input" ? 0 : 2].find((node) => node.name === name);
      const tone = end.trouble ? "broken" : route.rate > 0 && (kind === "target" || end.rate > 0) ? "flowing" : "";
      return h("path", { class: `${kind} ${tone} ${faded(...ends) || ""}`, d: `M0,${left}C55,${left} 45,${right} 100,${right}`, "stroke-width": tone === "flowing" ? (1.5 + 3 * Math.sqrt(route.rate / busiest)).toFixed(1) : 1.25 });
    })));
  const column = (i) => h("div.column", { role: "group", "aria-label": columns[i].title, style: `padding-top:${margins[i]}px;--row:${columns[i].row}px` },
    shown[i].map((node) => nodeButton(node, faded(keyOf(node)))));

  return h("section.card.graph",
    h("div.heading", h("h2", "Flow"),
      (hidden > 0 || graphState.showAll) && h("button.quiet", { id: "more", onclick: set(() => (graphState.showAll = !graphState.showAll)) }, hidden > 0 ? `Show ${hidden} more` : "Show the busiest"),
      h("input", { type: "search", placeholder: "Find by name  /", "aria-label": "Find by name", value: graphState.search, oninput: set((event) => (graphState.search = event.target.value)) })),
    height === 0
      ? search ? empty("Nothing has that name") : empty("Nothing flows", "No route joins an input and a target that are switched on. Add one to the config, and it appears here.")
      : h("div.columns", { onkeydown: moveFocus },
        columns.map(({ title, kind }, i) => h(`h3.${kind}`, title, h("span", shown[i].length < all[i].length ? `${shown[i].length} of ${all[i].length}` : all[i].length))),
        column(0), edges("input"), column(1), edges("target"), column(2)));
}

function nodeButton(node, faded) {
  const key = keyOf(node);
  const selected = key === graphState.selected;
  const props = { class: `${node.kind} ${node.condition ?? ""} ${faded || ""}`, "data-key": key, "aria-pressed": String(selected), title: node.name, onclick: set(() => (graphState.selected = selected ? null : key)) };
  const figure = h("span.figure", { class: node.rate === 0 && "muted" }, rate(node.rate));
  if (node.kind === "route") return h("button.node", props, h("span.name", node.name), figure);
  const { progress } = node;
  return h("button.node", props,
    h("span.name", h("i.dot"), node.name), figure,
    h("span.type", node.type), h("span.remark", remark(node)),
    progress && h("span.progress", { style: `width:${(100 * progress.done) / progress.total}%` }));
}

function remark({ condition, progress, queue, drift, lag_seconds: lag }) {
  const differing = drift ? drift.missing + drift.stale + drift.extra : 0;
  if (condition === "copying") return `copying ${Math.floor((100 * progress.done) / progress.total)}%`;
  if (condition !== "running" && !(condition === "waiting" && queue?.records > 0)) return condition;
  if (differing > 0) return plural(differing, "difference");
  return condition === "waiting" ? `${brief(queue.records)} queued` : `lag ${duration(lag)}`;
}

// moveFocus goes up and down a column, and across to the nearest node of the next.
function moveFocus(event) {
  const from = event.target;
  const all = [...event.currentTarget.querySelectorAll(".column")];
  const across = all[all.indexOf(from.parentElement) + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  const distance = (node) => Math.abs(node.offsetTop - from.offsetTop);
  const to = across ? [...across.children].sort((a, b) => distance(a) - distance(b))[0] : { ArrowUp: from.previousElementSibling, ArrowDown: from.nextElementSibling }[event.key];
  if (to) {
    event.preventDefault();
    to.focus();
  }
}
