// The options of a new job, and files that are chosen or dropped.

import { byId, setText } from "./dom.js";
import { droppedFiles } from "./dropped-files.js";
import { offerModels } from "./models.js";
import { keepFresh } from "./refreshing.js";
import { UNREADABLE, refuse, upload } from "./uploads.js";
import { optionsSummary } from "./wording.js";

// Marks what is dragged from within the console. A browser offers a dragged image as a file.
const OWN_DRAG = "application/x-pagemill";
// These belong to one document, and would surprise on any other.
const FOR_ONE_DOCUMENT = ["pages", "password"];

export class NewJob {
  #form = byId("options");
  #models = [];
  #showing = null;
  #onSubmitted;

  constructor({ onSubmitted }) {
    this.#onSubmitted = onSubmitted;
    const picker = byId("files");
    byId("choose-files").onclick = () => picker.click();
    picker.onchange = () => {
      this.#submit([...picker.files].map((file) => ({ file, path: file.name })));
      picker.value = "";
    };
    this.#form.onsubmit = (event) => event.preventDefault();
    this.#form.elements.model.onchange = () => this.#describeModel();
    this.#acceptDrops();
  }

  open() {
    this.close();
    this.#showing = new AbortController();
    const { signal } = this.#showing;
    keepFresh(async () => {
      this.#models = await offerModels(this.#form.elements.model, signal);
      this.#describeModel();
      return 10;
    }, signal);
    document.title = "Pagemill";
    byId("new-job").hidden = false;
    byId("new-job-title").focus();
  }

  close() {
    this.#showing?.abort();
    byId("new-job").hidden = true;
  }

  #describeModel() {
    const model = this.#models.find(({ name }) => name === this.#form.elements.model.value);
    const waits = model?.workers === 0 ? "A job waits until a worker serves this model." : "";
    setText(byId("model-hint"), [model?.description, waits].filter(Boolean).join(" · "));
  }

  #acceptDrops() {
    const hasFiles = ({ dataTransfer: { types } }) =>
      types.includes("Files") && !types.includes(OWN_DRAG);
    const showTarget = (isShown) => {
      setText(byId("drop-options"), optionsSummary(Object.fromEntries(this.#options())));
      byId("drop-target").hidden = !isShown;
    };
    addEventListener("dragstart", ({ dataTransfer }) => dataTransfer.setData(OWN_DRAG, "yes"));
    addEventListener("dragover", (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      showTarget(true);
    });
    addEventListener("dragleave", (event) => {
      if (!event.relatedTarget) showTarget(false);
    });
    addEventListener("drop", async (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      showTarget(false);
      const dropped = event.dataTransfer.files[0]?.name;
      const files = await droppedFiles(event.dataTransfer);
      if (files.length) this.#submit(files);
      else refuse(dropped, "There are no files in this folder.");
    });
  }

  #options() {
    const isOnShow = !byId("new-job").hidden;
    return [...new FormData(this.#form)].filter(
      ([name]) => isOnShow || !FOR_ONE_DOCUMENT.includes(name),
    );
  }

  #submit(files) {
    const options = this.#options();
    for (const name of FOR_ONE_DOCUMENT) this.#form.elements[name].value = "";
    const onSubmitted = (job) => this.#onSubmitted(job, { isAlone: files.length === 1 });
    for (const { file, path } of files) {
      if (file) upload(file, path, options, onSubmitted);
      else refuse(path, UNREADABLE);
    }
  }
}
