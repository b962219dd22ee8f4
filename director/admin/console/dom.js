// Pages describe what they show with h, and render changes only what differs, so that focus and selected text
// outlast each second's update. Strings become text nodes and nothing else: a record can never be markup.

const svgTags = new Set(["svg", "path", "line"]);
const shown = new WeakMap(); // the description that each element was last made to fit

// h describes an element. Its name may carry classes, as in "div.card.wide". Children that are false or null are left out.
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const props = children[0]?.constructor === Object && !children[0].tag ? { ...children.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, props, children };
}

export function render(parent, children) {
  const wanted = children.flat(Infinity);
  let node = parent.firstChild;
  for (const child of wanted) {
    // What is left out keeps its place as empty text, so that its neighbours keep their elements.
    const fitted = child?.tag ? fitElement(node, child) : fitText(node, child === false || child == null ? "" : String(child));
    if (!node) parent.append(fitted);
    else if (fitted !== node) node.replaceWith(fitted);
    node = fitted.nextSibling;
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function fitText(node, text) {
  if (node?.nodeType !== Node.TEXT_NODE) return document.createTextNode(text);
  if (node.data !== text) node.data = text;
  return node;
}

function fitElement(node, wanted) {
  let before = node && shown.get(node);
  if (before === wanted) return node;
  if (before?.tag !== wanted.tag || before.props.id !== wanted.props.id) {
    node = svgTags.has(wanted.tag) ? document.createElementNS("http://www.w3.org/2000/svg", wanted.tag) : document.createElement(wanted.tag);
    before = { props: {} };
  }
  render(node, wanted.children); // first, since a select can only take the value of an option that it has
  for (const name of Object.keys({ ...before.props, ...wanted.props })) {
    const value = wanted.props[name];
    if (name === "value" ? node.value !== value : before.props[name] !== value) setProp(node, name, value);
  }
  shown.set(node, wanted);
  return node;
}

function setProp(node, name, value) {
  if (name.startsWith("on") || name === "value") node[name] = value ?? null;
  else if (name === "style") node.style.cssText = value ?? ""; // the page's policy forbids the attribute
  else if (value === false || value == null) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}

let draw;
let due = false;

export function onRedraw(callback) {
  draw = callback;
}

// redraw has the page drawn once, however often it is called before then.
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}

// set returns an event handler that changes some state and redraws.
export const set = (change) => (event) => {
  change(event);
  redraw();
};

export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p", advice));

export const facts = (rows) => h("dl.facts", rows.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));
