// A page's blocks as text, and as boxes on its image. Each lights up with the other.

import { element, placeOver, reveal } from "./dom.js";
import { renderMarkdown } from "./markdown.js";
import { RovingFocus } from "./roving-focus.js";

export class BlockView {
  #textPane;
  #boxLayer;
  #imagePane;
  #focus;

  constructor(textPane, boxLayer, imagePane) {
    this.#textPane = textPane;
    this.#boxLayer = boxLayer;
    this.#imagePane = imagePane;
    this.#focus = new RovingFocus(textPane);
  }

  show(blocks, loadFigure) {
    const hadFocus = this.#textPane.contains(document.activeElement);
    const texts = blocks.map((block) => textOf(block, loadFigure));
    const boxes = blocks.map((block, index) => block.bbox && this.#box(block, texts[index]));
    this.#textPane.replaceChildren(...texts);
    this.#boxLayer.replaceChildren(...boxes.filter(Boolean));
    this.#focus.moveTo(texts[0]);
    if (hadFocus) (texts[0] ?? this.#textPane).focus({ preventScroll: true });
  }

  #box({ type, bbox }, text) {
    const box = element("div");
    box.dataset.type = type;
    placeOver(box, bbox);

    const light = (isLit) => [box, text].forEach((part) => part.classList.toggle("lit", isLit));
    text.onpointerenter = box.onpointerenter = () => light(true);
    text.onpointerleave = box.onpointerleave = text.onblur = () => light(false);
    text.onfocus = () => {
      light(true);
      reveal(box, this.#imagePane);
    };
    box.onclick = () => text.focus();
    return box;
  }
}

function textOf({ type, markdown }, loadFigure) {
  const content = markdown
    ? renderMarkdown(markdown, loadFigure)
    : element("span", { className: "absent" }, "Figure");
  const text = element("div", { className: "block", tabIndex: -1, dir: "auto" }, content);
  text.dataset.type = type;
  return text;
}
