// Screens describe what they show, and this file edits the document to match. Strings only
// ever become text nodes or attributes, and what has not changed is not touched, so focus,
// selection and typed input outlast a refresh.

export class View {
  /** @param {string} tag @param {Props} props @param {Child[]} children */
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

/**
 * @param {string} selector a tag and its classes, such as "p.hint"
 * @param {Props | Child} [first]
 * @param {Child[]} children
 */
export function h(selector, first, ...children) {
  const [tag, ...classes] = selector.split('.');
  const isChild = typeof first !== 'object' || first === null || first instanceof View || Array.isArray(first);
  const props = isChild ? {} : first;
  const names = [...classes, props.class].filter(Boolean).join(' ');
  return new View(tag, { ...props, class: names || undefined }, isChild ? [first, ...children] : children);
}

/** @type {WeakMap<Node, {key: string, props: Props}>} */
const drawn = new WeakMap();

/**
 * Keys each child by its own key or else its place, which an absent sibling does not shift.
 * @param {Child} child @param {string} place
 * @returns {[string, View | string][]}
 */
function keyed(child, place) {
  if (Array.isArray(child)) return child.flatMap((c, i) => keyed(c, `${place}.${i}`));
  if (child instanceof View) return [[`${child.tag} ${child.props.key === undefined ? place : `=${child.props.key}`}`, child]];
  return child || child === 0 ? [[place, String(child)]] : [];
}

/** @param {Element} element @param {Props} before @param {Props} after */
function setProps(element, before, after) {
  for (const name in { ...before, ...after }) {
    const value = after[name];
    if (name === 'key' || value === before[name]) continue;
    if (name.startsWith('on')) {
      Reflect.set(element, name, typeof value !== 'function' ? null : (/** @type {never} */ event) => {
        value(event);
        redraw();
      });
    } else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? '' : String(value));
  }
}

/** @param {Element} parent @param {Child} children @param {Range | undefined} selected */
function patch(parent, children, selected) {
  const unused = new Set(parent.childNodes);
  const byKey = new Map([...unused].map((node) => [drawn.get(node)?.key, node]));
  const nodes = keyed(children, '').map(([key, child]) => {
    const old = byKey.get(key);
    byKey.delete(key);
    if (old) unused.delete(old);
    if (typeof child === 'string') {
      const text = old ?? document.createTextNode(child);
      if (text.textContent !== child && !selected?.intersectsNode(text)) text.textContent = child;
      drawn.set(text, { key, props: {} });
      return text;
    }
    const namespace = child.tag === 'svg' ? 'http://www.w3.org/2000/svg' : parent.namespaceURI;
    const element = old instanceof Element ? old : document.createElementNS(namespace, child.tag);
    setProps(element, drawn.get(element)?.props ?? {}, child.props);
    drawn.set(element, { key, props: child.props });
    patch(element, child.children, selected);
    return element;
  });
  for (const node of unused) node.remove();
  arrange(parent, nodes, selected?.startContainer ?? document.activeElement);
}

/**
 * Moving a node takes the focus or selection out of it, so the others move around that one.
 * @param {Element} parent @param {ChildNode[]} nodes @param {Node | null} held
 */
function arrange(parent, nodes, held) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(held)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @type {Map<Element, () => Child>} */
const roots = new Map();
let due = false;

export function drawNow() {
  due = false;
  const selection = getSelection();
  const selected = selection?.isCollapsed === false ? selection.getRangeAt(0) : undefined;
  for (const [root, view] of roots) patch(root, view(), selected);
}

/** Event handlers are followed by this; other code calls it after changing what a view shows. */
export function redraw() {
  if (!due) queueMicrotask(() => due && drawNow());
  due = true;
}

/**
 * Adds an element to the page, and keeps it showing view until the returned function is called.
 * @param {Element} root @param {() => Child} view
 */
export function mount(root, view) {
  roots.set(root, view);
  document.body.append(root);
  drawNow();
  return () => {
    roots.delete(root);
    root.remove();
  };
}

/** @param {string} selector */
export function focus(selector) {
  drawNow();
  const element = document.querySelector(selector);
  if (element instanceof HTMLElement) element.focus();
  return element;
}
