import { attempt, call } from "./api.js";
import { empty, h, set } from "./dom.js";
import { code, same, visible } from "./record.js";

export const title = "Playground";

const page = { trace: null, shown: null, folded: true, busy: "", error: "" };
const form = { input: "", pipeline: "", op: "", namespace: "", key: "", joined: "", body: "{\n  \n}" };
let meta; // of a record that was taken from elsewhere

const run = () => attempt(page, "run", async () => {
  const body = form.body.trim() || "{}";
  page.trace = page.shown = null;
  const joined = form.joined.trim() || "null";
  [body, joined].forEach((text) => JSON.parse(text)); // for the error, which says where the slip is
  const { input, pipeline, op, namespace, key } = form;
  const record = JSON.stringify({ op, namespace, key: key || undefined, meta });
  // Documents go as they were typed, so that no number is rounded.
  page.trace = await call("play", `{"input":${JSON.stringify(input)},"pipeline":${JSON.stringify(pipeline)},"joined":${joined},"record":${record.slice(0, -1)},"body":${body}}}`);
});

function fill(input, view) {
  Object.assign(form, { input, op: view.op, namespace: view.namespace, key: view.key, body: JSON.stringify(view.body ?? {}, null, 2) });
  meta = view.meta;
}

// tryRecord opens the playground on a record.
export function tryRecord(input, view) {
  fill(input, view);
  form.pipeline = "";
  location.hash = "playground";
  run();
}

async function takeLive() {
  await attempt(page, "sample", async () => fill(form.input, await call("sample", { Input: form.input, Pipeline: form.pipeline })));
  if (!page.error) run();
}

function editor(status, config) {
  const bind = (name) => ({ name, value: form[name], oninput: set((event) => (form[name] = event.target.value)) });
  const select = (label, name, options) => h("label", label, h("select", bind(name), options.map(([value, text]) => h("option", { value }, text ?? value))));
  const submit = (event) => {
    event.preventDefault();
    run();
  };
  return h("form.card.editor", { onsubmit: submit, onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event) },
    h("div.heading", h("h2", "Record"), h("button.quiet", { type: "button", id: "sample", onclick: takeLive }, page.busy === "sample" ? "Waiting for one…" : "Take a live record")),
    h("div.fields",
      select("From input", "input", status.inputs.map(({ name }) => [name])),
      select("Through", "pipeline", [["", "all its routes"], ...(config.pipelines ?? []).map(({ name }) => [name, `pipeline ${name}`])]),
      select("Operation", "op", [["", "the input's usual"], ["append"], ["copy"], ["insert"], ["update"], ["delete"]]),
      h("label", "Namespace", h("input", { ...bind("namespace"), placeholder: "database.collection", spellcheck: "false" })),
      h("label.wide", "Key", h("input", { ...bind("key"), placeholder: "the document's _id", spellcheck: "false" })),
      h("label.wide", "Document", h("textarea", { ...bind("body"), rows: 14, spellcheck: "false" }))),
    h("details", h("summary.muted", "Documents for lookups"),
      h("label", "By namespace. Left empty, lookups ask the source.", h("textarea", { ...bind("joined"), rows: 4, spellcheck: "false", placeholder: '{"shop.brands": [{"_id": 1}]}' }))),
    h("p.error", { role: "alert" }, page.error),
    h("div.actions", h("button.primary", { id: "run" }, "Run"), h("span.muted", "Ctrl+Enter. Nothing is written.")));
}

const failures = (s) => (s.failures ?? []).map((reason) => h("p.message.error", visible(reason)));
const more = (s) => s.more && h("p.muted", `and ${s.more} more`);

function step(s) {
  const after = s.after ?? [];
  const unchanged = after.length === 1 && same(s.before, after[0]);
  const [tone, word] = s.failures ? ["dead_lettered", "failed"] : after.length === 0 ? ["filtered", "dropped"] : unchanged ? ["filtered", "no change"] : ["written", after.length > 1 && `split in ${after.length + (s.more ?? 0)}`];
  return h("li.step", { class: tone, style: `--depth:${s.depth}` },
    h("div.heading", h("i.dot"), h("b", s.processor), h("span.muted", [s.pipeline && `${s.pipeline}, step ${s.position}`, s.tag].filter(Boolean).join(" · ")), word && h("span.chip", word)),
    failures(s), !(unchanged && page.folded) && after.map((view) => code(view, { before: s.before, folded: page.folded })), more(s));
}

function result(trace) {
  const stageOf = (s) => (s.target ? `Route ${s.route} → target ${s.target}` : s.route ? `Route ${s.route}` : `Input ${trace.input}`);
  const steps = trace.steps ?? [];
  return h("div", { id: "trace" },
    h("ol.steps", steps.map((s, i) => [(i === 0 || stageOf(s) !== stageOf(steps[i - 1])) && h("li", h("h3", stageOf(s))), step(s)])),
    steps.length === 0 && h("p.muted", "The record meets no step."),
    trace.cut && h("p.muted", "There are more steps than can be shown."),
    h("section", { id: "result" }, h("h3", "Result"), failures(trace),
      !trace.after && !trace.failures && h("p", "Filtered: nothing comes of this record."),
      (trace.after ?? []).map((view) => [
        h("div.heading", h("span.chip", view.op), h("b", view.target), h("span.muted", visible([view.container, view.id ?? view.key].filter(Boolean).join(" / ")))),
        code(view),
      ]), more(trace)));
}

export function view({ status, config }) {
  if (status.inputs.length === 0) return h("div.card", empty("No input is running", "The playground takes a record from an input through its pipelines."));
  if (!status.inputs.some(({ name }) => name === form.input)) form.input = status.inputs[0].name;
  page.shown ??= page.trace && result(page.trace); // comparing is too slow to repeat each second
  const refold = set(() => Object.assign(page, { folded: !page.folded, shown: null }));
  return h("div.split.narrow-first", editor(status, config),
    h("section.card",
      h("div.heading", h("h2", "Step by step"), page.trace && h("button.quiet", { onclick: refold }, page.folded ? "Show whole records" : "Show only changes")),
      page.shown ?? empty(page.busy === "run" ? "Running…" : "See what each step does", "Write a document, or take a live one, and run it through the pipelines that are running now.")));
}
