// The tenant's jobs, newest first. Rows are updated in place, so that focus stays where it is.

import { getJson } from "./api.js";
import { byId, fromTemplate, setText } from "./dom.js";
import { showProgress } from "./progress-bar.js";
import { keepFresh } from "./refreshing.js";
import { jobLink } from "./routes.js";
import { RovingFocus } from "./roving-focus.js";
import {
  JOB_STATUSES,
  jobName,
  jobStatus,
  jobSummary,
  jobTone,
  jobTrouble,
  jobWarnings,
} from "./wording.js";

const JOBS_AT_A_TIME = 50;
const WARNED = "warned";

export class JobList {
  #list = byId("job-list");
  #filter = byId("job-filter");
  #focus = new RovingFocus(this.#list, { target: (row) => row.firstElementChild });
  #rows = new Map();
  /** Those that led to the jobs on show, which the last one gives. */
  #cursors = [];
  #selectedId;

  constructor() {
    for (const [status, label] of Object.entries(JOB_STATUSES)) {
      this.#filter.add(new Option(label, status));
    }
    this.#filter.add(new Option("With warnings", WARNED));
    this.#filter.onchange = () => this.#turnTo([]);
    this.refreshSoon = keepFresh(() => this.#refresh());
  }

  select(id) {
    this.#selectedId = id;
    for (const [rowId, row] of this.#rows) {
      row.firstElementChild.ariaCurrent = rowId === id ? "page" : null;
    }
  }

  update(job) {
    const row = this.#rows.get(job.id);
    if (!row) return;
    const [name, badge, facts, progress, why] = row.firstElementChild.children;
    setText(name, jobName(job));
    name.title = jobName(job);
    setText(badge, jobStatus(job), jobTone(job));
    setText(facts, jobSummary(job));
    setText(why, jobTrouble(job) || jobWarnings(job), job.error ? "failed" : "warned");
    showProgress(progress, job);
  }

  #turnTo(cursors) {
    this.#cursors = cursors;
    this.refreshSoon();
  }

  async #refresh() {
    const cursors = this.#cursors;
    const query = new URLSearchParams({ limit: JOBS_AT_A_TIME, cursor: cursors.at(-1) ?? "" });
    if (this.#filter.value === WARNED) query.set("warned", "true");
    else if (this.#filter.value) query.set("status", this.#filter.value);
    const { items: jobs, next_cursor: next } = await getJson(`jobs?${query}`);
    this.#show(jobs);
    byId("no-jobs").hidden = jobs.length > 0;
    byId("newer-jobs").hidden = !cursors.length;
    byId("newer-jobs").onclick = () => this.#turnTo(cursors.slice(0, -1));
    byId("older-jobs").hidden = !next;
    byId("older-jobs").onclick = () => this.#turnTo([...cursors, next]);
    return jobs.every((job) => job.finished_at) ? 10 : 2;
  }

  #show(jobs) {
    const rows = new Map(jobs.map(({ id }) => [id, this.#rows.get(id) ?? newRow(id)]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    this.#rows = rows;
    jobs.forEach((job, index) => {
      const [row, there] = [rows.get(job.id), this.#list.children[index]];
      if (row !== there) this.#list.insertBefore(row, there ?? null);
      this.update(job);
    });
    this.select(this.#selectedId);
    if (this.#focus.isLost) this.#focus.moveTo(this.#list.querySelector("a"));
  }
}

function newRow(id) {
  const row = fromTemplate("job-row");
  Object.assign(row.firstElementChild, { href: jobLink(id), tabIndex: -1 });
  return row;
}
