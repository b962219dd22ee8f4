import { attempt, call } from "./api.js";
import { empty, h } from "./dom.js";
import { between, count, plural } from "./format.js";
import { tryRecord } from "./playground.js";
import { code, visible } from "./record.js";

export const title = "Dead letters";

const page = { groups: null, group: null, letters: [], loadedFor: null, loadedAt: 0, outcome: "", busy: "", error: "" };

const filterOf = (group) => ({ Input: group.input, Target: group.target, Reason: group.reason });
const sameCause = (a, b) => JSON.stringify(filterOf(a)) === JSON.stringify(filterOf(b));

// Grouping reads every letter, so it is repeated only after a change, and seldom if it is slow.
export function refresh({ status }) {
  const stock = JSON.stringify(status.dead_letters);
  if (stock === page.loadedFor || Date.now() < page.loadedAt || page.busy) return;
  attempt(page, "load", async () => {
    const began = Date.now();
    await load();
    Object.assign(page, { loadedFor: stock, loadedAt: Date.now() + Math.max(3000, 10 * (Date.now() - began)) });
  });
}

async function load() {
  const groups = await call("letters/groups", {});
  await open(groups.find((group) => page.group && sameCause(group, page.group)) ?? groups[0]);
  page.groups = groups;
}

async function open(group) {
  const letters = group ? await call("letters/list", filterOf(group)) : [];
  Object.assign(page, { group, letters: letters.map((letter) => ({ ...letter, code: code(letter.record) })) });
}

// act is not held up by a load that the user did not ask for.
async function act(what, work) {
  while (page.busy === "load") await new Promise((resume) => setTimeout(resume, 20));
  page.outcome = "";
  await attempt(page, what, work);
}

const replay = (filter) => () => act("replay", async () => {
  const { delivered, failed, skipped, why = [] } = await call("letters/replay", filter);
  await load();
  page.outcome = [`Replayed: ${count(delivered)} delivered, ${count(failed)} failed again, ${count(skipped)} skipped`, ...why].join(". ");
});

const discard = (letter) => () => confirm("Remove this dead letter for good? Its record will not be delivered.") && act("purge", async () => {
  await call("letters/purge", { IDPrefix: letter.id });
  await load();
  page.outcome = "Removed 1 dead letter";
});

const way = (group) => `${group.input} → ${group.target ?? "before any route"}`;

function groupButton(group, now) {
  return h("button.node.group", { "aria-pressed": String(sameCause(group, page.group)), onclick: () => act("open", () => open(group)) },
    h("span.name", way(group)), h("span.figure", count(group.count)),
    h("span.reason", visible(group.reason)),
    h("span.type", `last ${between(group.last, now)} ago`));
}

function letterRow(letter, i, now) {
  const { op, namespace, key } = letter.record;
  return h("details", { id: `letter-${letter.id}`, open: i === 0 },
    h("summary", h("span.chip", op), h("span.name", visible(`${namespace} ${key}`)), h("span.muted", `${between(letter.time, now)} ago`)),
    h("p.message.error", visible(letter.reason)),
    letter.code,
    h("div.actions",
      h("button", { onclick: replay({ IDPrefix: letter.id }) }, "Replay"),
      h("button.try", { onclick: () => tryRecord(page.group.input, letter.record) }, "Try in the playground"),
      h("button.danger", { onclick: discard(letter) }, "Discard"),
      h("code.muted", letter.id)));
}

export function view({ status }) {
  const { groups, group, letters } = page;
  const news = h("p.news", { role: "status", class: page.error && "error" }, page.error || (page.busy === "replay" ? "Replaying…" : page.outcome));
  if (!groups?.length) {
    return [news, h("div.card", groups ? empty("No dead letters", "A record that a pipeline fails on, or that a target refuses, is kept here until it is replayed.") : empty("Reading the dead letters…"))];
  }
  return [news, h("div.split.narrow-first",
    h("section.card",
      h("div.heading", h("h2", plural(groups.length, "cause")), h("button", { id: "replay-all", onclick: replay({}) }, "Replay all")),
      h("div.groups", groups.slice(0, 200).map((g) => groupButton(g, status.time))),
      groups.length > 200 && h("p.muted.hint", "These are the 200 largest. director dead-letters list has them all.")),
    h("section.card",
      h("div.heading", h("h2.name", way(group)), h("button.primary", { id: "replay", onclick: replay(filterOf(group)) }, `Replay ${count(group.count)}`)),
      h("p.muted", "Mend the cause first. A replay goes through today's pipelines, and never overwrites something newer."),
      h("div.letters", letters.map((letter, i) => letterRow(letter, i, status.time))),
      group.count > letters.length && h("p.muted.hint", `These are ${letters.length} of ${count(group.count)}.`)))];
}
