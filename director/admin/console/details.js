import { facts, h } from "./dom.js";
import { between, bytes, count, duration, plural, rate, sum } from "./format.js";

const outcomes = { written: "Written", queued: "Queued", filtered: "Filtered", dead_lettered: "Dead-lettered", abandoned: "To be read again", in_flight: "In flight" };

// account shows what became of the records that some inputs have read.
function account(inputs) {
  const total = (field) => sum(inputs, (input) => input.records[field] ?? 0);
  const shares = Object.keys(outcomes).map((name) => [name, name === "in_flight" ? total("in") - sum(Object.keys(outcomes), total) : total(name)]);
  return h("div.account",
    h("div.reading", h("b", { id: "read" }, count(total("in"))), h("span", "records read")),
    h("div.bar", shares.filter(([, n]) => n > 0).map(([name, n]) => h("i", { class: name, style: `flex-grow:${n}` }))),
    facts(shares.map(([name, n]) => (n > 0 || name !== "abandoned") && [h("span", { class: name }, h("i.dot"), outcomes[name]), count(n)])));
}

const section = (title, ...content) => h("section", h("h3", title), content);

const stock = ({ records, bytes: size, limit_bytes: limit }) => facts([["Records", count(records)], ["Size", `${bytes(size)} of ${bytes(limit)}`]]);

export function overview(status) {
  const queues = status.targets.filter((target) => target.queue?.records > 0);
  const errors = [...status.inputs, ...status.targets, ...(status.processors ?? [])].filter((c) => c.last_error);
  const latest = errors.sort((a, b) => Date.parse(b.last_error.time) - Date.parse(a.last_error.time))[0];
  return [
    h("div.heading", h("h2", "Since the start")),
    account(status.inputs),
    queues.length > 0 && section("Waiting in queues", facts(queues.map((target) => [target.name, count(target.queue.records)]))),
    section("Dead letters", stock(status.dead_letters), status.dead_letters.records > 0 && h("a", { href: "#letters" }, "See why, and replay")),
    status.processors && section("Processor plugins", facts(status.processors.map((p) => [p.name, p.condition === "running" ? rate(p.rate) : p.condition]))),
    latest && lastError(latest, status.time, `${latest.kind} ${latest.name}: `),
    h("p.muted.hint", "Select an input, a route or a target for its details."),
  ];
}

function lastError({ last_error: error, errors }, now, prefix = "") {
  return section(`Last error, ${between(error.time, now)} ago`, h("p.message", prefix + error.message), h("p.muted", `${plural(errors, "failed attempt")} in all`));
}

export function details(node, status, config, close) {
  const declared = config[`${node.kind}s`]?.find((entry) => entry.name === node.name) ?? {};
  const list = (name, names) => names?.length > 0 && [name, names.join(", ")];
  return [
    h("div.heading", h("h2.name", node.name), h("button.quiet", { onclick: close, title: "Press Escape" }, "Close")),
    h("p.muted", [node.type, node.kind].filter(Boolean).join(" "), declared.description && ` · ${declared.description}`),
    node.kind === "route"
      ? facts([["Taken", count(node.in)], ["Dropped by pipelines", count(node.filtered)], list("Inputs", node.inputs), list("Targets", node.targets)])
      : component(node, status.time),
    declared.if && section("Condition", h("p.message", declared.if)),
    declared.pipelines?.length > 0 && section("Pipelines", h("p", declared.pipelines.map((name) => h("span.chip", name)))),
    section("Watch its records", h("p.message", `director tap --${node.kind} ${quoted(node.name)}`)),
  ];
}

const quoted = (name) => (/^[\w./-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`);

function component(c, now) {
  const { progress, drift, records } = c;
  const amount = progress?.bytes ? bytes : count;
  return [
    c.kind === "input" && account([c]),
    facts([
      ["Condition", h("span", { class: c.condition }, h("i.dot"), c.condition)],
      ["Lag", duration(c.lag_seconds)],
      c.kind === "target" && ["Written", count(records.written)],
      c.kind === "target" && ["Rejected", count(records.dead_lettered)],
      c.calls && ["Mean write", duration(c.call_seconds / c.calls)],
      progress && ["Progress", `${amount(progress.done)} of ${amount(progress.total)}`],
      c.backlog && ["Lookups to refresh", count(c.backlog)],
      Date.parse(c.next_run) > Date.parse(now) && ["Next run", `in ${between(now, c.next_run)}`],
    ]),
    c.queue && section("Queue", stock(c.queue)),
    drift && section(`Verified ${between(drift.time, now)} ago`, facts([["Compared", drift.compared], ["Missing", drift.missing], ["Stale", drift.stale], ["Extra", drift.extra]].map(([name, n]) => [name, count(n)]))),
    c.counters && section("Counted by the plugin", facts(Object.entries(c.counters).map(([name, n]) => [name, count(n)]))),
    c.last_error && lastError(c, now),
  ];
}
