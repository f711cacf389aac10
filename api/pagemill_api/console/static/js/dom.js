// Text reaches the page as text nodes. Only markdown.js turns a string into markup.

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that a selection survives and a live region stays silent. */
export function setText(node, text, tone) {
  if (node.textContent !== text) node.textContent = text;
  if (tone) node.dataset.tone = tone;
}

/** Lays a node over that part of the page's image. A small one within a large one stays in reach. */
export function placeOver(node, [left, top, right, bottom]) {
  node.style.inset = [top, 1 - right, 1 - bottom, left].map((side) => `${side * 100}%`).join(" ");
  node.style.zIndex = Math.round(1000 * (1 - (right - left) * (bottom - top)));
}

/** Scrolls one pane, where `scrollIntoView` would move the whole window too. */
export function reveal(node, pane) {
  const inner = node.getBoundingClientRect();
  const outer = pane.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
  if (inner.left < outer.left || inner.right > outer.right) {
    pane.scrollLeft += inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2;
  }
}

/** Shows the blob until the signal aborts. */
export function showBlob(image, blob, signal) {
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  image.src = url;
}
