// One cell for each page. Cells are made once, and only those that change are touched.

import { byId, element, reveal } from "./dom.js";
import { RovingFocus } from "./roving-focus.js";
import { pageLabel, pageState } from "./wording.js";

const MOST_NUMBERED_CELLS = 120;

export class PageGrid {
  #grid = byId("grid");
  #cells = new Map();
  #selected = null;
  #focus = new RovingFocus(this.#grid, {
    columns: () => getComputedStyle(this.#grid).gridTemplateColumns.split(" ").length,
  });

  constructor({ onChoose }) {
    const choose = ({ target }) => target.dataset.page && onChoose(Number(target.dataset.page));
    this.#grid.onclick = choose;
    this.#grid.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      choose(event);
    };
  }

  clear() {
    this.#cells.clear();
    this.#grid.replaceChildren();
  }

  /** The first call after `clear` brings every page. */
  update(pages) {
    if (!this.#cells.size) this.#build(pages);
    for (const page of pages) {
      const cell = this.#cells.get(page.number);
      cell.dataset.tone = pageState(page);
      cell.ariaLabel = cell.title = pageLabel(page);
    }
  }

  select(number) {
    if (this.#selected) this.#selected.ariaSelected = null;
    this.#selected = this.#cells.get(number);
    this.#selected.ariaSelected = "true";
    this.#focus.moveTo(this.#selected);
    if (this.#grid.contains(document.activeElement)) this.#selected.focus();
    reveal(this.#selected, this.#grid);
  }

  #build(pages) {
    const isDense = pages.length > MOST_NUMBERED_CELLS;
    const cells = document.createDocumentFragment();
    for (const { number } of pages) {
      const cell = element("div", { role: "option", tabIndex: -1 }, isDense ? "" : number);
      cell.dataset.page = number;
      this.#cells.set(number, cell);
      cells.append(cell);
    }
    this.#grid.classList.toggle("dense", isDense);
    this.#grid.append(cells);
  }
}
