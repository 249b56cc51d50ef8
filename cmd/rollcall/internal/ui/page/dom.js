// All text reaches the page through these functions, as text nodes.

export const byId = id => document.getElementById(id);

// visible spells out control and direction characters, which could hide or reorder text.
export const visible = text =>
  String(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, c => `\\u${c.codePointAt(0).toString(16).padStart(4, '0')}`);

export function element(tag, className = '', ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...nodesOf(children));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...nodesOf(children));

const nodesOf = children => children.filter(Boolean).map(child => (child instanceof Node ? child : visible(child)));

export function setText(node, text) {
  const shown = visible(text);
  if (node.textContent !== shown) node.textContent = shown;
}

const drawn = new WeakMap();

// reconcile makes parent's children match items. A node lasts as long as its key,
// and is drawn only when its item changes, so focus and selection survive updates.
export function reconcile(parent, items, keyOf, create, draw) {
  const wanted = new Map(items.map(item => [keyOf(item), item]));
  const nodes = new Map();
  const focused = document.activeElement;
  for (const node of [...parent.children]) {
    const { key } = drawn.get(node);
    if (wanted.has(key)) nodes.set(key, node);
    else node.remove();
  }
  let next = parent.firstElementChild;
  for (const [key, item] of wanted) {
    const node = nodes.get(key) ?? create(item);
    const signature = JSON.stringify(item);
    if (drawn.get(node)?.signature !== signature) {
      draw(node, item);
      drawn.set(node, { key, signature, item });
    }
    if (node === next) next = node.nextElementSibling;
    else parent.insertBefore(node, next);
  }
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // Moving a node blurs it.
}

export const itemOf = node => drawn.get(node).item;

// arrowKeys moves the focus among the container's matching elements.
export function arrowKeys(container, selector) {
  container.addEventListener('keydown', event => {
    const all = [...container.querySelectorAll(selector)];
    const at = all.indexOf(event.target);
    const to = all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key]];
    if (to) {
      event.preventDefault();
      to.focus();
    }
  });
}
