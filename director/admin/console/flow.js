import { call } from "./api.js";
import { chart } from "./chart.js";
import { details, overview } from "./details.js";
import { h, redraw, set } from "./dom.js";
import { duration, rate, sum } from "./format.js";
import { graph, graphState, keyOf, nodesOf } from "./graph.js";

export const title = "Flow";

const spans = [300, 1800];
let span = spans[0];
let history = {}; // the samples that are charted, by series

const charted = () => (graphState.selected ? [graphState.selected] : ["input", "target"]);

export async function refresh() {
  const keys = charted();
  const after = Math.min(...keys.map((key) => history[key]?.at(-1)?.time ?? 0));
  const fresh = await call(`history?${new URLSearchParams([["after", after], ...keys.map((key) => ["of", key])])}`);
  history = Object.fromEntries(keys.map((key) => [key, [...(history[key] ?? []).filter((sample) => sample.time <= after), ...(fresh[key] ?? [])].slice(-900)]));
}

export function dismiss() {
  Object.assign(graphState, { selected: null, search: "" });
  redraw();
}

const isMeantToWait = (node) => node.kind === "target" && node.next_run && !node.trouble;

function charts(status, selected) {
  const tones = { input: "read", route: "read", target: "written" };
  const lines = (field, now, labels) => charted().map((key) => {
    const kind = key.split("/")[0];
    return { label: labels[kind], tone: tones[kind], now: now(selected ? [selected] : status[`${kind}s`]), points: (history[key] ?? []).map((sample) => [sample.time, sample[field]]) };
  });
  const to = Date.parse(status.time) / 1000;
  const first = history[charted()[0]]?.[0]?.time ?? to;
  const from = Math.min(Math.max(to - span, first), to - 60); // a young director's samples fill the chart
  const of = selected ? ` of ${selected.name}` : "";
  return h("div.charts",
    chart({ title: `Throughput${of}`, from, to, format: rate, least: 2, lines: lines("rate", (nodes) => sum(nodes, (node) => node.rate), { input: "read", route: "taken", target: "written" }) }),
    selected?.kind !== "route" && chart({ title: `Lag${of}`, from, to, format: duration, least: 0.1, lines: lines("lag", (nodes) => Math.max(0, ...nodes.filter((node) => selected || !isMeantToWait(node)).map((node) => node.lag_seconds)), { input: "behind the source", target: "at the target" }) }),
    h("div.segments", { role: "group", "aria-label": "Time shown" }, spans.map((seconds) =>
      h("button", { "aria-pressed": String(seconds === span), onclick: set(() => (span = seconds)) }, duration(seconds)))));
}

function members({ members, units }) {
  const unitsOf = (id) => (units ?? []).filter((held) => held.member === id).map((held) => h("span.chip", held.unit));
  return h("section.card", { id: "cluster" }, h("div.heading", h("h2", "Cluster")),
    h("table",
      h("thead", h("tr", ["Member", "Host", "Listens on", "Version", "Runs"].map((name) => h("th", name)))),
      h("tbody",
        (members ?? []).map((m) => h("tr", [m.id, m.host, m.listen || "off", m.version, m.standby ? "nothing: it is on standby" : unitsOf(m.id)].map((cell) => h("td", cell)))),
        unitsOf("").length > 0 && h("tr", h("td.error", { colspan: 4 }, "Held by nobody"), h("td", unitsOf(""))))));
}

export function view({ status, config }) {
  const selected = nodesOf(status).flat().find((node) => keyOf(node) === graphState.selected);
  if (!selected) graphState.selected = null; // a reload has removed it
  return h("div.split",
    h("div.stack", charts(status, selected), graph(status), status.cluster && members(status.cluster)),
    h("aside.card", { "aria-label": "Details" }, selected ? details(selected, status, config, dismiss) : overview(status)));
}
