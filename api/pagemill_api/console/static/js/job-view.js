// One job: its state, its grid, and which of its pages is being read.

import { request } from "./api.js";
import { byId, setText } from "./dom.js";
import { FieldsView } from "./fields.js";
import { closeDialog, offerActions } from "./job-actions.js";
import { LiveJob } from "./live-job.js";
import { PageGrid } from "./page-grid.js";
import { showProgress } from "./progress-bar.js";
import { Reader } from "./reader.js";
import { jobLink, replaceAddress } from "./routes.js";
import { restoreScrolling } from "./scroll-memory.js";
import * as words from "./wording.js";

const SHORTCUTS = {
  n: "next-page",
  p: "previous-page",
  f: "next-failed",
  w: "next-warned",
  "+": "zoom-in",
  "-": "zoom-out",
};

export class JobView {
  #view = byId("job");
  #numberField = byId("go-to").elements.number;
  #grid = new PageGrid({ onChoose: (number) => this.#turnTo(number) });
  #reader = new Reader();
  #fields = new FieldsView({ onChoose: (number) => this.#turnTo(number) });
  #live = null;
  #number;
  #place;
  #onJob;
  #onDeleted;

  constructor({ onJob, onDeleted }) {
    this.#onJob = onJob;
    this.#onDeleted = onDeleted;
    byId("previous-page").onclick = () => this.#step(-1);
    byId("next-page").onclick = () => this.#step(1);
    byId("next-failed").onclick = () => this.#jump("failed");
    byId("next-warned").onclick = () => this.#jump("warned");
    byId("go-to").onsubmit = (event) => {
      event.preventDefault();
      this.#turnTo(Number(this.#numberField.value));
    };
    this.#view.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
      if (event.key in SHORTCUTS) byId(SHORTCUTS[event.key]).click();
    };
  }

  open(id, number) {
    closeDialog();
    if (id === this.#live?.id) {
      this.#turnTo(number);
      return;
    }
    this.close();
    this.#number = number;
    this.#place = history.state;
    this.#follow(id);
  }

  close() {
    closeDialog();
    this.#live?.close();
    this.#live = null;
    this.#view.hidden = true;
    this.#grid.clear();
    this.#reader.close();
    this.#fields.close();
    setText(byId("job-missing"), "");
  }

  #follow(id) {
    this.#live = new LiveJob(id, {
      onChange: (changed) => this.#show(changed),
      onGone: (detail) => {
        this.close();
        setText(byId("job-missing"), detail);
      },
    });
  }

  /** Stops reading first, or a read that the deletion overtakes would report the job as missing. */
  async #remove(id) {
    const live = this.#live;
    live.close();
    this.#reader.stop();
    try {
      await request(`jobs/${id}`, { method: "DELETE" });
    } catch (error) {
      if (this.#live === live) this.#follow(id);
      throw error;
    }
    this.#onDeleted(id);
  }

  #show(changed) {
    const { job, pages, refreshSoon } = this.#live;
    describe(job);
    offerActions(job, {
      pages,
      currentPage: () => this.#number,
      onChanged: refreshSoon,
      remove: (id) => this.#remove(id),
    });
    this.#onJob(job);
    this.#grid.update(changed);
    this.#fields.show(job);
    if (this.#view.hidden) {
      this.#view.hidden = false;
      // After Back or a reload, the window stays where it was.
      byId("job-name").focus({ preventScroll: Boolean(this.#place) });
      restoreScrolling(this.#place);
    }
    if (this.#reader.isOpen) this.#reader.show(job.id, pages.get(this.#number));
    else this.#turnTo(this.#number);
  }

  /** To that page or, if the job has no such page, to the nearest after it. */
  #turnTo(wanted) {
    const { id, pages } = this.#live;
    const numbers = [...pages.keys()];
    if (!numbers.length) return;
    this.#number = numbers.find((number) => number >= (wanted || 0)) ?? numbers.at(-1);
    // Back leaves the job, rather than retracing every page.
    replaceAddress(jobLink(id, this.#number));
    this.#numberField.value = this.#number;
    byId("previous-page").ariaDisabled = this.#number === numbers[0];
    byId("next-page").ariaDisabled = this.#number === numbers.at(-1);
    this.#grid.select(this.#number);
    this.#fields.markPage(this.#number);
    this.#reader.show(id, pages.get(this.#number));
  }

  #step(direction) {
    const numbers = [...this.#live.pages.keys()];
    this.#turnTo(numbers[numbers.indexOf(this.#number) + direction] ?? this.#number);
  }

  #jump(state) {
    const found = [...this.#live.pages.values()].filter((page) => words.pageState(page) === state);
    const next = found.find((page) => page.number > this.#number) ?? found[0];
    if (next) this.#turnTo(next.number);
  }
}

function describe(job) {
  document.title = `${words.jobName(job)} · Pagemill`;
  setText(byId("job-name"), words.jobName(job));
  setText(byId("job-status"), words.jobStatus(job), job.status);
  setText(byId("job-facts"), words.jobFacts(job));
  setText(byId("job-notice"), words.jobTrouble(job), job.error ? "failed" : "warned");
  setText(byId("progress"), words.jobProgress(job));
  showProgress(byId("job-bar"), job);
  for (const state of ["failed", "warned"]) {
    const [button, pages] = [byId(`next-${state}`), job.page_counts[state]];
    setText(button, `${words.count(pages)} ${state}`);
    button.hidden = !pages;
  }
  const metadata = byId("job-metadata");
  metadata.hidden = !Object.keys(job.metadata).length;
  setText(metadata.querySelector("pre"), JSON.stringify(job.metadata, null, 2));
}
