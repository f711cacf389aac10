// What can be done with a job: cancel, retry, download and delete.

import { explain, getBlob, request } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { offerModels } from "./models.js";
import { jobFacts, jobName } from "./wording.js";

const MESSAGE_MS = 10_000;
const ADVISED_OPTION =
  /(password|max_tokens|image_size|temperature|prompt|extraction_model|(?<=another )model)/;

let messageTimer;
/** The question on show, if any: `{ dialog }`, a new object each time that one is opened. */
let asking = null;

function complain(detail) {
  setText(byId("message"), detail);
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => setText(byId("message"), ""), MESSAGE_MS);
}

/** Ignores the button until its action ends. A disabled button would lose the focus. */
async function act(button, action, onFailure = complain) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await action();
  } catch (error) {
    onFailure(explain(error));
  } finally {
    button.ariaDisabled = null;
  }
}

export function closeDialog() {
  asking?.dialog.close();
  asking?.dialog.querySelector("form").reset();
  asking = null;
}

/** Opens the dialog and returns its fields. It stays open, with the reason, if `action` fails. */
function ask(dialog, job, action) {
  closeDialog();
  const question = (asking = { dialog });
  const form = dialog.querySelector("form");
  const problem = form.querySelector("[role=alert]");
  // By the time that the API answers, the dialog may be closed, or be about another job.
  const isOnShow = () => asking === question && dialog.open;
  const confirm = async () => {
    await action(Object.fromEntries(new FormData(form)));
    if (asking === question) closeDialog();
  };
  const onFailure = (detail) =>
    isOnShow() ? setText(problem, detail) : complain(detail && `${jobName(job)}: ${detail}`);
  setText(form.querySelector("bdi"), jobName(job));
  setText(form.querySelector(".facts"), jobFacts(job));
  setText(problem, "");
  form.elements.close.onclick = closeDialog;
  form.onsubmit = (event) => {
    event.preventDefault();
    act(form.elements.confirm, confirm, onFailure);
  };
  dialog.showModal();
  return form.elements;
}

/** `error` is why the pages or the job failed. The first option that it names gets the focus. */
function askToRetry(job, pages, error, onChanged) {
  const fields = ask(byId("retry-dialog"), job, async (json) => {
    await request(`jobs/${job.id}/retry`, { method: "POST", json });
    onChanged();
  });
  fields.pages.value = pages;
  fields.model.replaceChildren(new Option(`As submitted (${job.model})`, ""));
  offerModels(fields.model).catch((error) => complain(explain(error)));
  const extractor = fields.extraction_model;
  extractor.replaceChildren(new Option(`As submitted (${job.extraction?.model})`, ""));
  extractor.parentElement.hidden = !job.extraction;
  if (job.extraction) offerModels(extractor, undefined, "extracts").catch(explain);

  setText(byId("retry-advice"), error?.detail ?? "");
  const named = ADVISED_OPTION.exec(`${error?.code} ${error?.detail}`);
  const advised = named && fields[named[1]];
  const more = byId("retry-dialog").querySelector("details");
  more.open = more.contains(advised);
  advised?.focus();
}

// Each by its route: its label, its suffix, and whether a job must be asked for it.
const OTHER_FORMATS = {
  fields: ["Fields", ".fields.json", true],
  pdf: ["Searchable PDF", ".pdf", true],
  text: ["Plain text", ".txt"],
  chunks: ["Chunks for search", ".chunks.json"],
  hocr: ["hOCR", ".hocr", true],
  alto: ["ALTO", ".alto.xml", true],
  source: ["The source", ""],
};

function offerOtherFormats(job, hasText) {
  const menu = byId("download-other");
  menu.hidden = !hasText;
  menu.onchange = () => {
    const route = menu.value;
    menu.value = "";
    download(job, route, OTHER_FORMATS[route][1]).catch((error) => complain(explain(error)));
  };
  // To fill it again would close it under the user's pointer.
  if (menu.dataset.job === job.id) return;
  menu.dataset.job = job.id;
  const asked = [job.extraction && "fields", ...job.exports.map(({ format }) => format)];
  const options = Object.entries(OTHER_FORMATS)
    .filter(([route, [, , isAsked]]) => !isAsked || asked.includes(route))
    .map(([route, [label]]) => new Option(label, route));
  menu.replaceChildren(new Option("More formats", ""), ...options);
}

async function download(job, format, suffix) {
  const href = URL.createObjectURL(await getBlob(`jobs/${job.id}/${format}`));
  const stem = job.filename?.split(/[/\\]/).at(-1) || job.id;
  element("a", { href, download: `${stem}${suffix}` }).click();
  // Some browsers read the blob only after the user has chosen where to save it.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Shows the buttons that apply to the job as it is now. */
export function offerActions(job, { pages, currentPage, onChanged, remove }) {
  const isFinal = job.finished_at !== null;
  const hasText = job.page_counts.total !== null && (isFinal || job.revision > 1);
  const offer = (id, applies, action) => {
    const button = byId(id);
    if (!applies && button === document.activeElement) byId("job-name").focus();
    button.hidden = !applies;
    button.onclick = () => act(button, action);
  };

  offer("cancel", !isFinal, async () => {
    await request(`jobs/${job.id}/cancel`, { method: "POST" });
    onChanged();
  });
  const isWhole = job.status === "succeeded" && !job.exports.some(({ error }) => error);
  const firstError = () => [...pages.values()].find(({ error }) => error)?.error ?? job.error;
  offer("retry", isFinal && !isWhole, () => askToRetry(job, "", firstError(), onChanged));
  offer("retry-page", isFinal, () => {
    const { number, error, retry_error } = pages.get(currentPage());
    askToRetry(job, number, error ?? retry_error, onChanged);
  });
  offer("download-markdown", hasText, () => download(job, "markdown", ".md"));
  offer("download-json", hasText, () => download(job, "json", ".json"));
  offerOtherFormats(job, hasText);
  offer("delete", true, () => ask(byId("delete-dialog"), job, () => remove(job.id)));
}
