import { redraw } from "./dom.js";

// The key lives as long as the tab, and is never a cookie, which other ports of this host would be sent too.
export const session = { key: sessionStorage.getItem("key"), refusal: "" };

function keep(key, refusal) {
  Object.assign(session, { key, refusal });
  if (key) sessionStorage.setItem("key", key);
  else sessionStorage.removeItem("key");
  redraw();
}

// signIn takes the token, or a ticket from director console.
export async function signIn(secret) {
  try {
    const response = await fetch("api/session", { method: "POST", headers: { Authorization: `Bearer ${secret}` } });
    const text = (await response.text()).trim();
    if (response.ok) keep(text, "");
    else keep(session.key, text);
  } catch (error) {
    keep(session.key, error.message);
  }
}

// call gets a path or, given a request, posts it. A request that is text is sent as it is.
export async function call(path, request) {
  const body = typeof request === "object" ? JSON.stringify(request) : request;
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body,
    headers: { Authorization: `Bearer ${session.key}` },
    signal: body ? null : AbortSignal.timeout(5000),
  });
  const text = await response.text();
  if (response.status === 401) keep(null, "the token has changed");
  if (!response.ok) throw new Error(text.trim());
  return JSON.parse(text, keepDigits);
}

// A record's 64-bit numbers must not be shown rounded.
function keepDigits(_, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source ? JSON.rawJSON(context.source) : value;
}

// attempt runs work for a page, and keeps its busy and error up to date.
export async function attempt(page, what, work) {
  if (page.busy) return;
  Object.assign(page, { busy: what, error: "" });
  redraw();
  try {
    await work();
  } catch (error) {
    page.error = error.message;
  }
  page.busy = "";
  redraw();
}
