// Views are functions from state to a description of elements. Each redraw changes only what differs, so focus,
// selection and scrolling outlast it. A string can only ever become a text node or an attribute's value.

/**
 * @typedef {{
 *   key?: string | number,
 *   style?: Record<string, string>,
 *   onclick?: (event: MouseEvent) => unknown,
 *   oninput?: (event: Event) => unknown,
 *   onsubmit?: (event: SubmitEvent) => unknown,
 *   onkeydown?: (event: KeyboardEvent) => unknown,
 *   onpointermove?: (event: PointerEvent) => unknown,
 *   [attribute: string]: unknown,
 * }} Props
 * @typedef {View | string | number | false | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG_TAGS = new Set(['svg', 'path']);
/** These attributes only set a control's first state. */
const LIVE_PROPERTIES = ['value', 'checked'];

export class View {
  /** @param {string} spec @param {Props} props @param {Child[]} children */
  constructor(spec, props, children) {
    const [tag = 'div', ...classes] = spec.split('.');
    if (typeof props.class === 'string') classes.push(props.class);
    this.tag = tag;
    this.identity = `${spec} ${props.key ?? ''}`;
    /** @type {Props} */
    this.props = { ...props, key: undefined, class: classes.join(' ') || undefined };
    this.children = flatten(children);
  }
}

/** @param {Child[]} children @returns {(View | string)[]} */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    if (child === null || child === undefined || child === false || child === '') return [];
    return [child instanceof View ? child : String(child)];
  });
}

/**
 * Describes an element. Once one of its handlers has run, everything is redrawn.
 * @param {string} spec The tag and its classes, as in `div.card.wide`.
 * @param {Props | Child} [first]
 * @param {...Child} rest
 */
export function h(spec, first, ...rest) {
  if (typeof first === 'object' && first !== null && !(first instanceof View) && !Array.isArray(first)) {
    return new View(spec, first, rest);
  }
  return new View(spec, {}, [first, ...rest]);
}

/** @type {WeakMap<EventTarget, View>} */
const drawn = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  const handler = event.currentTarget && drawn.get(event.currentTarget)?.props[`on${event.type}`];
  if (event.type === 'submit') event.preventDefault();
  if (typeof handler === 'function') handler(event);
  redraw();
}

/** @param {HTMLElement | SVGElement} element @param {View} view */
function update(element, view) {
  const before = drawn.get(element)?.props ?? {};
  drawn.set(element, view);
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (value === before[name] || LIVE_PROPERTIES.includes(name)) continue;
    if (name.startsWith('on')) {
      element.addEventListener(name.slice(2), dispatch);
    } else if (name === 'style') {
      for (const [property, text] of Object.entries(view.props.style ?? {})) element.style.setProperty(property, text);
    } else if (value === undefined || value === null || (value === false && !name.startsWith('aria-'))) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, String(value));
    }
  }
  patch(element, view.children);
  for (const name of LIVE_PROPERTIES) {
    if (name in view.props && Reflect.get(element, name) !== view.props[name]) {
      Reflect.set(element, name, view.props[name]);
    }
  }
}

/** @param {View | string} child */
function create(child) {
  if (typeof child === 'string') return new Text();
  if (SVG_TAGS.has(child.tag)) return document.createElementNS('http://www.w3.org/2000/svg', child.tag);
  return document.createElement(child.tag);
}

/**
 * Reuses, in their order, the nodes that have the same tag, classes and key.
 * @param {Element} parent
 * @param {(View | string)[]} children
 */
function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const identity = drawn.get(node)?.identity ?? '';
    if (!spare.get(identity)?.push(node)) spare.set(identity, [node]);
  }
  const pairs = children.map((child) => ({
    child,
    node: spare.get(typeof child === 'string' ? '' : child.identity)?.shift() ?? create(child),
  }));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const { child, node } of pairs) {
    if (typeof child !== 'string') update(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @type {Map<Element, () => Child>} */
const mounts = new Map();
let due = false;

/** Draws every mounted view again, before the browser next paints. */
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    for (const [element, view] of mounts) patch(element, flatten([view()]));
  });
}

// Some views depend on the window's width.
addEventListener('resize', redraw);

/**
 * Keeps `element` showing `view`, until the function that it gives is called.
 * @param {Element} element
 * @param {() => Child} view
 */
export function mount(element, view) {
  mounts.set(element, view);
  patch(element, flatten([view()]));
  return () => mounts.delete(element);
}

/**
 * The content of the field that an event came from.
 * @param {Event} event
 */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;
