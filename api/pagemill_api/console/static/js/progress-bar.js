// The share of a job's pages that have ended, whichever way, for as long as the job runs.

export function showProgress(bar, { finished_at, page_counts: { total, pending, running } }) {
  bar.hidden = finished_at !== null;
  bar.value = total ? 1 - (pending + running) / total : 0;
}
