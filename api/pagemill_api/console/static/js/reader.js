// One page: its image beside its text.

import { explain, getBlob, getJson } from "./api.js";
import { BlockView } from "./blocks.js";
import { byId, element, setText, showBlob } from "./dom.js";
import { showFindings } from "./findings.js";
import { pageFacts, pageNotice, pageState } from "./wording.js";
import { offerZoom } from "./zoom.js";

// Pages that are only passed on the way to another are not fetched, and so not rendered.
const SETTLE_MS = 80;

/** A pane's content, which is loaded again when what it shows is no longer what is wanted. */
class Loader {
  #wanted = null;
  #loading = null;

  load(wanted, load, onFailure) {
    if (wanted === this.#wanted) return;
    this.stop();
    this.#wanted = wanted;
    const { signal } = (this.#loading = new AbortController());
    const attempt = async (delay) => {
      await new Promise((resume) => setTimeout(resume, delay));
      try {
        signal.throwIfAborted();
        await load(signal);
      } catch (error) {
        if (signal.aborted) return;
        onFailure(explain(error));
        if (error.mayPass) attempt(3000);
      }
    };
    attempt(SETTLE_MS);
  }

  stop() {
    this.#loading?.abort();
    this.#wanted = null;
  }
}

export class Reader {
  #reader = byId("reader");
  #blocks = new BlockView(byId("page-text"), byId("boxes"), byId("image-pane"));
  #text = new Loader();
  #image = new Loader();
  #path = null;

  constructor() {
    offerZoom();
    toggle(byId("show-boxes"), (isOn) => (byId("boxes").hidden = !isOn));
    toggle(byId("show-source"), (isOn) => {
      byId("page-source").hidden = !isOn;
      byId("page-text").hidden = isOn;
    });
  }

  get isOpen() {
    return !this.#reader.hidden;
  }

  /** Leaves the page on show, but loads nothing more until the next `show`. */
  stop() {
    this.#text.stop();
    this.#image.stop();
  }

  close() {
    this.stop();
    this.#path = null;
    this.#reader.hidden = true;
    this.#showNoText("");
    byId("page-image").removeAttribute("src");
  }

  /** Cheap to repeat: a summary is a new object only when the page has changed. */
  show(jobId, summary) {
    const path = `jobs/${jobId}/pages/${summary.number}`;
    if (path !== this.#path) {
      this.#path = path;
      this.#reader.hidden = false;
      for (const pane of byId("panes").children) {
        pane.ariaBusy = "true";
        pane.scrollTop = 0;
      }
    }
    setText(byId("page-facts"), pageFacts(summary));
    this.#text.load(
      summary,
      async (signal) => this.#showText(jobId, await getJson(path, signal), signal),
      (detail) => this.#showNoText(detail),
    );
    this.#image.load(
      `${path} at ${summary.rotation}`,
      async (signal) => {
        showBlob(byId("page-image"), await getBlob(`${path}/image`, signal), signal);
        byId("page-image").alt = `Image of page ${summary.number}`;
        imageArrived("");
      },
      imageArrived,
    );
  }

  #showNoText(problem) {
    this.#blocks.show([]);
    listFindings([]);
    setText(byId("page-source"), "");
    setText(byId("page-notice"), problem, "failed");
  }

  #showText(jobId, page, signal) {
    const markdown = page.markdown ?? "";
    const blocks = page.blocks.length || !markdown ? page.blocks : [{ type: "text", markdown }];
    const loadFigure = (image, path) =>
      getBlob(`jobs/${jobId}/${path}`, signal).then(
        (blob) => showBlob(image, blob, signal),
        (error) => image.replaceWith(element("span", { className: "absent" }, explain(error))),
      );
    this.#blocks.show(blocks, loadFigure);
    listFindings(page.findings);
    const isEmpty = page.status === "succeeded" && !blocks.length;
    const notice = pageNotice(page) || (isEmpty ? "This page has no text." : "");
    setText(byId("page-notice"), notice, page.retry_error ? "warned" : pageState(page));
    setText(byId("page-source"), markdown);
    byId("page-text").ariaBusy = byId("page-source").ariaBusy = null;
  }
}

function listFindings(findings) {
  showFindings(findings, byId("findings"), byId("marks"), byId("image-pane"));
}

function imageArrived(problem) {
  setText(byId("image-problem"), problem);
  byId("sheet").hidden = Boolean(problem);
  byId("image-pane").ariaBusy = null;
}

function toggle(button, onChange) {
  button.onclick = () => {
    const isOn = button.ariaPressed !== "true";
    button.ariaPressed = isOn;
    onChange(isOn);
  };
}
