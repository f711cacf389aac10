// The tenant's jobs, newest first. Rows are updated in place, so that focus stays where it is.

import { getJson } from "./api.js";
import { byId, fromTemplate, setText } from "./dom.js";
import { showProgress } from "./progress-bar.js";
import { keepFresh } from "./refreshing.js";
import { currentRoute, homeLink, jobLink, listLink, replaceAddress } from "./routes.js";
import { RovingFocus } from "./roving-focus.js";
import { restoreScrolling } from "./scroll-memory.js";
import {
  JOB_STATUSES,
  jobDate,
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
  #search = byId("job-search");
  /** As in the address. Its `cursors` led to the jobs on show, which the last one gives. */
  #state = null;
  /** What to do about scrolling once those have loaded. */
  #onArrival = null;
  #selectedId;

  constructor() {
    for (const [status, label] of Object.entries(JOB_STATUSES)) {
      this.#filter.add(new Option(label, status));
    }
    this.#filter.add(new Option("With warnings", WARNED));
    const chosen = () => listLink({ show: this.#filter.value, name: this.#search.value });
    this.#filter.onchange = () => (location.hash = chosen());
    this.#search.oninput = () => this.#replace(chosen());
    this.refreshSoon = keepFresh(() => this.#refresh());
  }

  /** `place` is how it was scrolled when this step of the history was left. */
  follow(state, place) {
    this.#filter.value = state.show;
    if (this.#search.value !== state.name) this.#search.value = state.name;
    for (const link of document.querySelectorAll(".home")) link.href = homeLink();
    if (JSON.stringify(state) === JSON.stringify(this.#state)) {
      restoreScrolling(place);
      return;
    }
    const hasTurned = this.#state && state.cursors.length !== this.#state.cursors.length;
    this.#onArrival = () => restoreScrolling(place) || (hasTurned && scrollToStart());
    this.#state = state;
    this.refreshSoon();
  }

  /** So that no filter hides a job that was just made. */
  showNewest() {
    this.#replace(listLink({}));
    this.refreshSoon();
  }

  #replace(link) {
    replaceAddress(link);
    this.follow(currentRoute().list);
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
    const [name, badge, facts, time, progress, why] = row.firstElementChild.children;
    setText(name, jobName(job));
    setText(time, jobDate(job));
    time.dateTime = job.created_at;
    setText(badge, jobStatus(job), jobTone(job));
    setText(facts, jobSummary(job));
    setText(why, jobTrouble(job) || jobWarnings(job), job.error ? "failed" : "warned");
    showProgress(progress, job);
  }

  async #refresh() {
    const state = this.#state;
    const { cursors } = state;
    const query = new URLSearchParams({ limit: JOBS_AT_A_TIME, cursor: cursors.at(-1) ?? "" });
    if (this.#filter.value === WARNED) query.set("warned", "true");
    else if (this.#filter.value) query.set("status", this.#filter.value);
    if (state.name.trim()) query.set("filename", state.name);
    const { items: jobs, next_cursor: next } = await getJson(`jobs?${query}`);
    if (state !== this.#state) return 0;
    this.#show(jobs);
    const turnTo = (cursors) => () => (location.hash = listLink({ ...state, cursors }));
    setText(byId("no-jobs"), state.show || state.name ? "No job matches." : "No jobs here yet.");
    byId("no-jobs").hidden = jobs.length > 0;
    byId("newer-jobs").hidden = !cursors.length;
    byId("newer-jobs").onclick = turnTo(cursors.slice(0, -1));
    byId("older-jobs").hidden = !next;
    byId("older-jobs").onclick = turnTo([...cursors, next]);
    this.#onArrival?.();
    this.#onArrival = null;
    return jobs.every((job) => job.finished_at) ? 10 : 2;
  }

  #show(jobs) {
    const rows = new Map(jobs.map(({ id }) => [id, this.#rows.get(id) ?? newRow()]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    this.#rows = rows;
    jobs.forEach((job, index) => {
      const [row, there] = [rows.get(job.id), this.#list.children[index]];
      if (row !== there) this.#list.insertBefore(row, there ?? null);
      row.firstElementChild.href = jobLink(job.id);
      this.update(job);
    });
    this.select(this.#selectedId);
    if (this.#focus.isLost) this.#focus.moveTo(this.#list.querySelector("a"));
  }
}

function newRow() {
  const row = fromTemplate("job-row");
  row.firstElementChild.tabIndex = -1;
  return row;
}

function scrollToStart() {
  byId("jobs").scrollTop = 0;
  byId("jobs").scrollIntoView();
}
