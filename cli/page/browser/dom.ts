import { visible } from '../../visible-text.ts';

export type Child = Node | string | false | undefined;

/** Strings become text nodes, never markup, with anything invisible spelled out. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

export function fill<Parent extends Element>(parent: Parent, children: Child[]): Parent {
  const nodes = document.createDocumentFragment();
  for (const child of children) if (child) nodes.append(typeof child === 'string' ? visible(child) : child);
  parent.replaceChildren(nodes);
  return parent;
}

export function byId(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no element ${id}.`);
  return found;
}

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'plain';

export function pill(text: string, tone: Tone): HTMLElement {
  return element('span', { class: `pill ${tone}` }, text);
}

const drawn = new WeakMap<Element, string>();

/** Draws again only if `basis` changed, so that an update costs nobody their selection or their place. */
export function redraw(parent: HTMLElement, basis: unknown, draw: () => Child[]): void {
  const stamp = JSON.stringify(basis);
  if (drawn.get(parent) === stamp) return;
  drawn.set(parent, stamp);
  const focused = parent.contains(document.activeElement)
    ? (document.activeElement as HTMLElement).dataset.focus
    : undefined;
  fill(parent, draw());
  if (focused)
    parent.querySelector<HTMLElement>(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

const keys = new WeakMap<Element, string>();

/** Keeps the node of each item that stays. Returns whether any came or went. */
export function syncList<Item>(
  parent: HTMLElement,
  items: Item[],
  keyOf: (item: Item) => string,
  draw: (item: Item) => Element,
): boolean {
  const wanted = new Map(items.map((item) => [keyOf(item), item]));
  const kept = new Map<string, Element>();
  let changed = false;
  for (const node of [...parent.children]) {
    const key = keys.get(node);
    if (key !== undefined && wanted.has(key)) {
      kept.set(key, node);
    } else {
      node.remove();
      changed = true;
    }
  }
  let next = parent.firstElementChild;
  for (const [key, item] of wanted) {
    const node = kept.get(key) ?? draw(item);
    keys.set(node, key);
    if (node === next) {
      next = node.nextElementSibling;
    } else {
      parent.insertBefore(node, next);
      changed = true;
    }
  }
  return changed;
}
