import { call } from "./api.js";
import { empty, h, redraw, set } from "./dom.js";

export const title = "Config";

const page = { text: null, loadedFor: 0, search: "", shown: null };

export async function refresh({ configAt }) {
  if (configAt === page.loadedFor) return;
  const text = await call("config.yaml");
  Object.assign(page, { text, loadedFor: configAt, shown: text === page.text ? page.shown : null });
}

export function dismiss() {
  Object.assign(page, { search: "", shown: null });
  redraw();
}

function coloured(line) {
  const [, indent, name, value] = /^(\s*(?:- )*)([\w.$-]+:(?: |$))?(.*)$/s.exec(line);
  return h("div", { class: !indent && "section" }, indent, name && h("span.key", name), h("span", { class: /^(-?[\d.]+|true|false|null|\[]|\{})$/.test(value) ? "literal" : "text" }, value));
}

// A search keeps whole entries, such as a route, under the names of their sections.
function listing() {
  const search = page.search.trim().toLowerCase();
  const lines = page.text.trimEnd().split(/\n(?=\S)/).flatMap((section) => {
    const [name, ...entries] = section.split(/\n(?=  - )/);
    const found = entries.filter((entry) => entry.toLowerCase().includes(search));
    return found.length > 0 || name.toLowerCase().includes(search) ? [name, ...found].join("\n").split("\n") : [];
  });
  return lines.length > 0 ? h("pre.code.yaml", { tabindex: 0 }, lines.map(coloured)) : empty("Nothing in the config has that text");
}

export function view({ status }) {
  page.shown ??= page.text && listing();
  return h("section.card",
    h("div.heading", h("h2", "The running config"),
      h("input", { type: "search", placeholder: "Find entries  /", "aria-label": "Find entries", value: page.search, oninput: set((event) => Object.assign(page, { search: event.target.value, shown: null })) })),
    h("p.muted", "All files merged, with defaults filled in and secrets masked.", status.stale_config && " The files on disk differ, and were refused."),
    page.shown);
}
