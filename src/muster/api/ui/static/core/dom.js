// Describes elements with h(), and patches the document to match. A string only ever becomes a text node or
// an attribute's value, and an element that stays keeps its focus, selection and scroll position.

const SVG = "http://www.w3.org/2000/svg";
const LIVE_PROPERTIES = ["value", "checked"];
const NO_PROPS = {};
const drawn = new WeakMap(); // Element to { props, children: Map of key to node }.
let afterEvent = () => {};

/**
 * `tag` may carry classes, as in "td.number". Besides attributes, `props` takes: key; style, as an object;
 * on<event>; oncreate and onupdate, which get the element once it is in the document; and unmanaged, which
 * leaves the element's children to the caller. Children may be nested lists, and null or false for nothing.
 */
export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  if (classes.length) props = { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") };
  return { name, props: props ?? NO_PROPS, children };
}

export function afterEachEvent(callback) {
  afterEvent = callback;
}

export function patch(parent, children) {
  const hooks = [];
  const inUse = [document.activeElement, getSelection().anchorNode];
  patchElement(parent, { props: NO_PROPS, children: [children] }, { hooks, inUse });
  for (const [hook, element] of hooks) hook(element);
}

function patchElement(element, { props, children }, pass) {
  const before = drawn.get(element);
  const now = { props, children: before?.children ?? new Map() };
  drawn.set(element, now);
  patchProps(element, before?.props ?? NO_PROPS, props);
  if (!props.unmanaged) now.children = patchChildren(element, now.children, children, pass);
  for (const name of LIVE_PROPERTIES) {
    if (name in props && element[name] !== props[name]) element[name] = props[name];
  }
  if (!before && props.oncreate) pass.hooks.push([props.oncreate, element]);
  if (props.onupdate) pass.hooks.push([props.onupdate, element]);
}

function patchChildren(parent, before, children, pass) {
  const wanted = byKey(children, "", new Map());
  for (const [key, node] of before) if (!wanted.has(key)) node.remove();
  const nodes = new Map();
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = before.get(key) ?? create(parent, child);
    if (typeof child !== "string") patchElement(node, child, pass);
    else if (node.data !== child) node.data = child;
    // Moving a node takes its focus and selection away, so the others move around one that is in use.
    if (node === next || (before.has(key) && pass.inUse.some((each) => node.contains(each)))) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
    nodes.set(key, node);
  }
  return nodes;
}

/** A child without a key is known by its place, which a sibling that comes and goes does not shift. */
function byKey(children, place, found) {
  children.forEach((child, index) => {
    if (child == null || typeof child === "boolean" || child === "") return;
    if (Array.isArray(child)) return byKey(child, `${place}${index}.`, found);
    if (typeof child !== "object") return found.set(`${place}${index}`, String(child));
    let key = `${child.name} ${place}${child.props.key == null ? index : `=${child.props.key}`}`;
    while (found.has(key)) key += "+";
    found.set(key, child);
  });
  return found;
}

function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  const isSvg = child.name === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.name) : document.createElement(child.name);
}

function patchProps(element, before, props) {
  for (const name in before) if (!(name in props)) setProp(element, name, before[name], undefined);
  for (const name in props) if (props[name] !== before[name]) setProp(element, name, before[name], props[name]);
}

function setProp(element, name, before, value) {
  if (name === "key" || name === "unmanaged" || LIVE_PROPERTIES.includes(name)) return;
  if (name.startsWith("on")) {
    if (!before) element.addEventListener(name.slice(2), dispatch);
  } else if (name === "style") {
    for (const each in { ...before, ...value }) {
      if (before?.[each] !== value?.[each]) element.style.setProperty(each, value?.[each] ?? "");
    }
  } else if (value == null || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else if (name === "href" && !/^(\/|#|https?:\/\/|blob:)/i.test(value)) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}

function dispatch(event) {
  const handler = drawn.get(this).props[`on${event.type}`];
  if (!handler) return;
  const result = handler(event);
  afterEvent();
  if (result instanceof Promise) result.finally(afterEvent);
}
