// A job's extracted fields. Choosing a value turns to its page, and marks its place there.

import { explain, getJson } from "./api.js";
import { byId, element, placeOver, reveal, setText } from "./dom.js";
import { count } from "./wording.js";

const MOST_ROWS = 2000;

export class FieldsView {
  #card = byId("fields");
  #rows = this.#card.querySelector("tbody");
  #loaded = null;
  #loading = null;
  #sources = [];
  #page;
  #onChoose;

  constructor({ onChoose }) {
    this.#onChoose = onChoose;
    byId("page-image").addEventListener("load", () => this.#reveal());
  }

  /** Cheap to repeat. */
  async show({ id, revision, extraction }) {
    const wanted = `${id} ${revision}`;
    if (extraction?.status !== "succeeded" || wanted === this.#loaded) return;
    this.close();
    this.#loaded = wanted;
    const { signal } = (this.#loading = new AbortController());
    try {
      this.#fill(await getJson(`jobs/${id}/fields`, signal));
    } catch (error) {
      if (signal.aborted) return;
      setText(byId("fields-notice"), explain(error), "failed");
      if (error.mayPass) this.#loaded = null;
    }
    this.#card.hidden = false;
  }

  close() {
    this.#loading?.abort();
    this.#loaded = null;
    this.#card.hidden = true;
    this.#rows.replaceChildren();
    this.#sources = [];
    this.markPage(this.#page);
  }

  markPage(number) {
    this.#page = number;
    const marks = this.#sources
      .filter(({ page, bbox }) => page === number && bbox)
      .map(({ bbox }) => {
        const mark = element("div");
        placeOver(mark, bbox);
        return mark;
      });
    byId("field-marks").replaceChildren(...marks);
  }

  #fill({ fields, findings }) {
    const notes = Map.groupBy(findings, ({ pointer }) => pointer);
    const rows = fields.slice(0, MOST_ROWS).map((field) => {
      const own = notes.get(field.pointer) ?? [];
      notes.delete(field.pointer);
      return this.#row(field, own);
    });
    this.#rows.replaceChildren(...rows);
    const others = [...notes].slice(0, 5).map(([pointer, [{ detail }]]) => `${pointer} ${detail}`);
    const left = fields.length - rows.length;
    if (left) others.push(`The download has ${count(left)} more values.`);
    setText(byId("fields-notice"), others.join(" ").trim(), "warned");
  }

  #row({ pointer, value, sources }, findings) {
    const text = value === null ? "not given" : String(value);
    const shown = element(sources.length ? "button" : "span", { dir: "auto" }, text);
    shown.classList.toggle("quiet", value === null);
    if (sources.length) shown.onclick = () => this.#choose(shown, sources);
    const where = sources.length ? [`Page ${sources[0].page}`] : [];
    const note = element("td", {}, [...where, ...findings.map(({ detail }) => detail)].join(" · "));
    if (findings.length) note.dataset.tone = "warned";
    const name = pointer.slice(1).split("/").join(" › ").replaceAll("~1", "/").replaceAll("~0", "~");
    const heading = element("th", { scope: "row", dir: "auto" }, name);
    return element("tr", {}, heading, element("td", {}, shown), note);
  }

  #choose(button, sources) {
    for (const other of this.#rows.querySelectorAll("[aria-current]")) other.ariaCurrent = null;
    button.ariaCurrent = "true";
    this.#sources = sources;
    this.#onChoose(sources[0].page);
    this.#reveal();
    byId("image-pane").scrollIntoView({ block: "nearest" });
  }

  #reveal() {
    const mark = byId("field-marks").firstElementChild;
    if (mark) reveal(mark, byId("image-pane"));
  }
}
