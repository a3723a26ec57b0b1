// Pages describe what should be on screen, and `patch` changes only what differs from the last description.
// That is why focus, scroll and selected text outlive a live update. Text only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";
const TEXT = "#text";

/** `tag` may end in classes: "p.muted". The property `key` is an identity among siblings; `ref` sees a new element. */
export function h(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const { key, ...rest } = properties ?? {};
  rest.class = [...classes, rest.class].filter(Boolean).join(" ") || null;
  return { name, key, properties: rest, children: flatten(children, "", []) };
}

// Without a key, a child is known by its place in the call, so one that comes and goes does not shift the others.
function flatten(children, path, flat) {
  children.forEach((child, index) => {
    const place = `${path}/${index}`;
    if (Array.isArray(child)) flatten(child, place, flat);
    else if (child === null || child === undefined || child === false || child === "") return;
    else if (typeof child !== "object") flat.push({ name: TEXT, identity: `${place} text`, text: String(child) });
    else flat.push({ ...child, identity: `${child.key === undefined ? place : `${path} ${child.key}`} ${child.name}` });
  });
  return flat;
}

function patch(parent, before, after, created) {
  const wanted = new Set(after.map((node) => node.identity));
  const kept = new Map();
  for (const node of before) {
    if (wanted.has(node.identity) && !kept.has(node.identity)) kept.set(node.identity, node);
    else node.element.remove();
  }
  let next = parent.firstChild;
  for (const node of after) {
    const old = kept.get(node.identity);
    kept.delete(node.identity);
    node.element = old?.element ?? create(node, parent);
    if (node.name !== TEXT) {
      if (old?.children !== node.children) patch(node.element, old?.children ?? [], node.children, created);
      setProperties(node.element, old?.properties ?? {}, node.properties);
      if (!old && node.properties.ref) created.push(node);
    } else if (old && old.text !== node.text) node.element.data = node.text;
    if (node.element === next) next = next.nextSibling;
    else parent.insertBefore(node.element, next);
  }
}

function create(node, parent) {
  if (node.name === TEXT) return document.createTextNode(node.text);
  const isDrawing = node.name === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, node.name) : document.createElement(node.name);
}

function setProperties(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (value === before[name] || name === "ref") continue;
    if (name.startsWith("on")) element[name] = value || null;
    else if (name === "style") for (const entry of Object.entries(value ?? {})) element.style.setProperty(...entry);
    else if (name === "value") {
      if (element.value !== value || element.localName === "option") element.value = value ?? "";
    } else if (value === null || value === undefined || (value === false && !name.startsWith("aria-"))) {
      element.removeAttribute(name);
    } else element.setAttribute(name, value);
  }
}

let [earlier, remembering] = [new Map(), new Map()];

/** What `make` gave for this key at the last redraw, if `input` is still the same. Its nodes are not compared again. */
export function remembered(key, input, make) {
  const known = remembering.get(key) ?? earlier.get(key);
  const entry = known && known.input === input ? known : { input, made: make() };
  remembering.set(key, entry);
  return entry.made;
}

let screen = null;
let isScheduled = false;

export function mount(root, view) {
  screen = { root, view, nodes: [] };
  redraw();
}

/** Call this after any change of state. The result resolves once the change is on screen. */
export function redraw() {
  if (!isScheduled) {
    isScheduled = true;
    queueMicrotask(() => {
      isScheduled = false;
      [earlier, remembering] = [remembering, new Map()];
      const [before, created] = [screen.nodes, []];
      screen.nodes = flatten([screen.view()], "", []);
      patch(screen.root, before, screen.nodes, created);
      for (const node of created) node.properties.ref(node.element);
    });
  }
  return Promise.resolve();
}
