// The API's codes and numbers, in words. A code that is not known here is shown as it is.

export const JOB_STATUSES = {
  queued: "Queued",
  running: "Running",
  succeeded: "Succeeded",
  partial: "Partial",
  failed: "Failed",
  cancelled: "Cancelled",
};

const PAGE_STATES = {
  pending: "waiting",
  running: "being read",
  succeeded: "read",
  warned: "read with a warning",
};

const WARNINGS = {
  fallback: "The model could not read this page, so this is the document's own text.",
  shortened: "An earlier reading was much longer, so text may be missing. Compare with the image.",
  disagrees: "This reading differs from what the page shows. Compare it with the image.",
  unreadable: "Some writing could not be read. Retry the page with another model.",
  attachments: "A file is pinned to this page, and was not read. Submit it by itself.",
  unverified: "The second reader broke off, so this reading is not checked.",
};

// The API's own words for these name an option, which here is a field of the retry dialog.
const REMEDIES = {
  password_required: "The document is encrypted. Retry with its password.",
  wrong_password: "The password does not open this PDF. Retry with another.",
};

const CHECKS = {
  text_layer: "checked against its own text",
  sample: "a sample of lines checked",
  full: "every line checked",
};

const METHODS = {
  text_layer: "From the document's own text",
  native: "From the file's own structure",
  cache: "Cached",
  blank: "Blank",
};

const LONGEST_SELECTION = 30;

const numbers = new Intl.NumberFormat("en");
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number) => numbers.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const joined = (...facts) => facts.filter(Boolean).join(" · ");
const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");

function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

export const jobName = (job) => job.filename || job.reference || job.id;
export const jobStatus = (job) => JOB_STATUSES[job.status] ?? job.status;
export const jobTone = (job) =>
  job.status === "succeeded" && jobWarnings(job) ? "warned" : job.status;
export const jobDate = (job) => times.format(new Date(job.created_at));

export function jobWarnings({ page_counts: { warned }, extraction }) {
  return joined(
    warned && `${counted(warned, "page")} with a warning`,
    extraction?.warned && `${counted(extraction.warned, "warning")} on its fields`,
  );
}

export function jobTrouble(job) {
  const reason = job.error ?? job.waiting_for ?? job.retry_error;
  const ofExports = job.exports.flatMap(({ error, findings }) => [
    ...(error ? [`There is no searchable PDF. ${error.detail}`] : []),
    ...findings.map(({ detail }) => `Searchable PDF: ${detail}`),
  ]);
  const own = reason ? (REMEDIES[reason.code] ?? sentence(reason.detail)) : "";
  return [own, ...ofExports].join(" ").trim();
}

function onlyPages(selection) {
  if (/^\d+$/.test(selection)) return `only page ${selection} was asked for`;
  if (selection.length > LONGEST_SELECTION) return "only some pages were asked for";
  return `only pages ${selection} were asked for`;
}

function pagesRead({ page_counts: { total, succeeded }, page_selection, finished_at }) {
  if (total === null) return finished_at ? "Not opened" : "Opening the document";
  const read = `${count(succeeded)} of ${counted(total, "page")} read`;
  return joined(read, page_selection && onlyPages(page_selection));
}

const timeLeft = (job) => job.eta_seconds && `about ${duration(job.eta_seconds)} left`;

export const jobSummary = (job) => joined(pagesRead(job), timeLeft(job));

export function jobProgress(job) {
  const { running, pending, cancelled } = job.page_counts;
  return joined(
    pagesRead(job),
    running && `${count(running)} being read`,
    pending && `${count(pending)} waiting`,
    job.extraction?.status === "running" && "extracting the fields",
    cancelled && `${count(cancelled)} cancelled`,
    timeLeft(job),
  );
}

export function jobFacts(job) {
  const seconds = (new Date(job.finished_at) - new Date(job.created_at)) / 1000;
  return joined(
    job.model,
    jobDate(job),
    job.finished_at && job.revision === 1 && `took ${duration(seconds)}`,
    job.revision > 1 && `retried ${counted(job.revision - 1, "time")}`,
    job.priority !== "normal" && `${job.priority} priority`,
    job.reference,
    job.batch,
    job.id,
  );
}

/** The page's status, or "warned". */
export const pageState = (page) => (page.warnings.length ? "warned" : page.status);

export function pageLabel(page) {
  const state = pageState(page);
  return `Page ${page.number}, ${PAGE_STATES[state] ?? state}`;
}

export function pageFacts(page) {
  if (!page.method && !page.error) return "";
  return joined(
    page.part,
    METHODS[page.method] ?? page.model,
    page.attempts > 1 && counted(page.attempts, "attempt"),
    page.rotation && `turned ${page.rotation}°`,
    CHECKS[page.checked_by] ?? (page.method === "model" && "not checked"),
    page.confidence !== null && `${Math.floor(page.confidence * 100)}% confidence`,
  );
}

function earlierTextKept({ code, detail }) {
  const outcome = code === "cancelled" ? "was cancelled." : `failed (${code}). ${sentence(detail)}`;
  return `Reading this page again ${outcome} Below is its earlier text.`;
}

export function pageNotice(page) {
  if (page.status === "succeeded") {
    const warnings = page.warnings.map((code) => WARNINGS[code] ?? `Warning: ${code}.`);
    return [page.retry_error && earlierTextKept(page.retry_error), ...warnings].join(" ").trim();
  }
  if (page.status === "failed") {
    const saved = page.markdown ? " Below is what could be saved." : "";
    return `This page failed (${page.error.code}). ${sentence(page.error.detail)}${saved}`;
  }
  const earlier = page.markdown ? " Below is its earlier text." : "";
  return `This page is ${PAGE_STATES[page.status] ?? page.status}.${earlier}`;
}

/** What a drop would do. The form may be out of sight. */
export function optionsSummary(options) {
  return joined(
    options.pages?.trim() ? `Pages ${options.pages}` : "All pages",
    options.model,
    options.priority !== "normal" && `${options.priority} priority`,
    { auto: "own text where it is sound", off: "from the image" }[options.text_layer],
    options.headers_footers && "without running heads and feet",
    options.figures && "figures kept",
    options.exports && "with a searchable PDF",
    options.schema?.trim() && "with fields",
  );
}

export function modelLabel({ name, workers }) {
  return `${name} (${workers ? counted(workers, "worker") : "no worker"})`;
}
