// One job and its pages, kept current.
//
// Events only say which pages to read again, and the listing says what they are now. So an event
// that is late, replayed or lost cannot show a wrong state, and a busy job costs a request for each
// thousand pages that changed rather than one for each page.

import { explain, getJson } from "./api.js";
import { readEvents } from "./event-stream.js";
import { keepFresh } from "./refreshing.js";

const LONGEST_LISTING = 1000;

const differ = (one, other) => JSON.stringify(one) !== JSON.stringify(other);

export class LiveJob {
  job = null;
  /** Summaries by number, in order. */
  pages = new Map();

  #stale = new Set();
  #lastEventId = "";
  #isListening = false;
  #closing = new AbortController();
  #onChange;
  #onGone;

  /** `onChange` gets the pages that changed, and `onGone` the reason why there is no such job. */
  constructor(id, { onChange, onGone }) {
    this.id = id;
    this.#onChange = onChange;
    this.#onGone = onGone;
    this.refreshSoon = keepFresh(() => this.#refresh(), this.#closing.signal);
  }

  close() {
    this.#closing.abort();
  }

  async #refresh() {
    const stale = this.#stale;
    this.#stale = new Set();
    try {
      await this.#read([...stale]);
    } catch (error) {
      for (const number of stale) this.#stale.add(number);
      if (error.status !== 404) throw error;
      this.close();
      this.#onGone(error.message);
      return 0;
    }
    if (this.#isSettled()) return 10;
    if (!this.#isListening) this.#listen();
    // What a job waits for changes without an event.
    return 2;
  }

  async #read(stale) {
    const job = await getJson(`jobs/${this.id}`, this.#closing.signal);
    const isNew = job.revision !== this.job?.revision || !this.pages.size;
    const isUnexplained = !stale.length && differ(job.page_counts, this.job?.page_counts);
    let pages = [];
    if (job.page_counts.total) {
      pages = await (isNew || isUnexplained ? this.#allPages() : this.#pagesAround(stale));
    }
    const changed = pages.filter((page) => differ(page, this.pages.get(page.number)));
    for (const page of changed) this.pages.set(page.number, page);
    this.job = job;
    this.#onChange(changed);
  }

  #list(cursor, limit) {
    return getJson(`jobs/${this.id}/pages?cursor=${cursor}&limit=${limit}`, this.#closing.signal);
  }

  async #allPages() {
    const pages = [];
    for (let cursor = ""; cursor !== null; ) {
      const listing = await this.#list(cursor, LONGEST_LISTING);
      pages.push(...listing.items);
      cursor = listing.next_cursor;
    }
    return pages;
  }

  async #pagesAround(numbers) {
    const pages = [];
    let left = numbers.sort((one, other) => one - other);
    while (left.length) {
      const [first] = left;
      const last = left.findLast((number) => number < first + LONGEST_LISTING);
      // This listing's cursor is the number of the page before.
      pages.push(...(await this.#list(first - 1, last - first + 1)).items);
      left = left.filter((number) => number > last);
    }
    return pages;
  }

  /** The pages are asked too: a cancelled job ends before they do, and they are read after it. */
  #isSettled() {
    const isOpen = ({ status }) => status === "pending" || status === "running";
    return this.job.finished_at !== null && ![...this.pages.values()].some(isOpen);
  }

  /** When the stream breaks, the next refresh opens it again from the last event. */
  async #listen() {
    // A browser has six connections to a host for all its tabs, so a hidden tab gives its one up.
    const hiding = new AbortController();
    const signal = AbortSignal.any([this.#closing.signal, hiding.signal]);
    document.addEventListener("visibilitychange", () => hiding.abort(), { signal });
    this.#isListening = true;
    try {
      for await (const { id, data } of readEvents(this.id, this.#lastEventId, signal)) {
        this.#lastEventId = id;
        if (data.page) this.#stale.add(data.page);
        this.refreshSoon();
      }
    } catch (error) {
      explain(error);
    } finally {
      this.#isListening = false;
      hiding.abort();
    }
  }
}
