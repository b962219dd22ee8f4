import { call, session, signIn } from "./api.js";
import * as config from "./config.js";
import { empty, h, onRedraw, redraw, render, set } from "./dom.js";
import * as flow from "./flow.js";
import { between, brief } from "./format.js";
import * as letters from "./letters.js";
import * as playground from "./playground.js";

// A page has a title, view(live) and, to fetch what it alone shows, refresh(live).
const pages = { flow, letters, playground, config };
const live = { status: null, config: null, configAt: 0, outage: "" };
const themes = ["auto", "light", "dark"];
let theme = localStorage.getItem("theme") ?? "auto";

const pageName = () => Object.keys(pages).find((name) => location.hash === `#${name}`) ?? "flow";

async function refresh() {
  if (!session.key) return;
  try {
    if (Date.now() - live.configAt > 10_000) Object.assign(live, { config: await call("config"), configAt: Date.now() });
    live.status = await call("status");
    await pages[pageName()].refresh?.(live);
    live.outage = "";
  } catch (error) {
    live.outage = error.message;
  }
  redraw();
}

async function poll() {
  for (let second = 0; ; second++) {
    if (!document.hidden || second % 10 === 0) await refresh(); // a hidden tab shows only its title
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}

function verdict() {
  if (live.outage) return ["stopped", "Unreachable"];
  if (!live.status) return ["starting", "Connecting"];
  return live.status.troubles ? ["failing", "Not ready"] : ["running", "Ready"];
}

function header() {
  const [condition, word] = verdict();
  const { status } = live;
  const waiting = status?.dead_letters.records;
  const nextTheme = set(() => localStorage.setItem("theme", (theme = themes[(themes.indexOf(theme) + 1) % themes.length])));
  return h("header",
    h("span.brand", h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "director"),
    h("nav", { "aria-label": "Pages" }, Object.entries(pages).map(([name, page], i) =>
      h("a", { href: `#${name}`, "aria-current": name === pageName() && "page", title: `Press ${i + 1}` },
        page.title, page === letters && waiting > 0 && h("span.badge", brief(waiting))))),
    status && !live.outage && Date.parse(status.started) > 0 && h("span.muted.uptime", { title: status.version }, `up ${between(status.started, status.time)}`),
    h("span.pill", { class: condition, role: "status", id: "verdict" }, h("i.dot"), word),
    h("button.quiet", { id: "theme", onclick: nextTheme }, `Theme: ${theme}`));
}

function notices() {
  const { troubles = [], notes = [], cluster } = live.status ?? {};
  const notice = (kind, lines) => lines.length > 0 && h(`ul.notice.${kind}`, lines.map((line) => h("li", line)));
  return h("div.notices",
    notice("bad", live.outage ? [`director does not answer (${live.outage}). This is what it last said; the page keeps trying.`] : troubles),
    notice("warn", [...notes, ...(cluster?.notes ?? [])]));
}

function signInForm() {
  const submit = async (event) => {
    event.preventDefault();
    await signIn(event.target.elements.token.value.trim());
    await refresh();
  };
  return h("main.gate", { id: "gate" }, h("form.card", { onsubmit: submit },
    h("h1.brand", h("img", { src: "icon.svg", alt: "", width: 28, height: 28 }), "director"),
    h("p", "Run ", h("code", "director console"), " for a link that signs you in. Or give the token, which is ",
      h("code", "director.token"), " or else in the file ", h("code", "token"), " beside the state."),
    h("label", "Token", h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "off" })),
    h("p.error", { role: "alert" }, session.refusal),
    h("button.primary", "Sign in")));
}

onRedraw(() => {
  const page = pages[pageName()];
  const [condition, word] = verdict();
  document.documentElement.dataset.theme = theme;
  document.title = session.key ? `${condition === "running" ? page.title : word} · director` : "director";
  render(document.getElementById("app"), !session.key ? [signInForm()] : [
    header(),
    h("main", { id: pageName(), class: live.outage && "stale" }, notices(), live.status ? page.view(live) : empty("Connecting…")),
  ]);
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape") pages[pageName()].dismiss?.();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const name = Object.keys(pages)[Number(event.key) - 1];
  const search = document.querySelector("input[type=search]");
  if (name) location.hash = name;
  if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
});

async function arrive() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket) {
    history.replaceState(null, "", "#flow");
    await signIn(ticket);
  }
  redraw();
  await refresh();
}

addEventListener("hashchange", arrive);
await arrive();
poll();
