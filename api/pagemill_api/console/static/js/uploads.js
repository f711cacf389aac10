// The queue of files on their way to the API. A file keeps its row until it has become a job.

import { explain, submitJob } from "./api.js";
import { byId, fromTemplate, setText } from "./dom.js";
import { randomId } from "./random-id.js";

// Leaves the browser connections for the job that is being watched.
const AT_ONCE = 2;

export const UNREADABLE = "The browser cannot read this. It may have been moved or changed.";

const waiting = [];
let sending = 0;

addEventListener("beforeunload", (event) => {
  if (sending) event.preventDefault();
});

async function enqueue(send) {
  waiting.push(send);
  if (sending === AT_ONCE) return;
  sending += 1;
  try {
    while (waiting.length) await waiting.shift()();
  } finally {
    sending -= 1;
  }
}

function addRow(path) {
  const row = fromTemplate("upload-row");
  setText(row.querySelector(".name"), path);
  row.querySelector("[name=remove]").onclick = () => row.remove();
  byId("uploads").append(row);
  row.scrollIntoView({ block: "nearest" });
  return row;
}

export function refuse(path, why) {
  const row = addRow(path);
  setText(row.querySelector(".why"), why);
  row.querySelector("progress").hidden = true;
}

const isReadable = (file) => file.slice(0, 1).arrayBuffer().then(Boolean, () => false);

export function upload(file, path, options, onSubmitted) {
  const form = new FormData();
  // Options first: the API then refuses a wrong one before it has taken the whole file.
  for (const [name, value] of options) form.append(name, value);
  if (path !== file.name) form.append("filename", path);
  form.append("file", file);
  const idempotencyKey = randomId();

  const row = addRow(path);
  const [progress, why, again, remove] = row.querySelectorAll("progress, .why, button");
  const removal = new AbortController();

  async function send() {
    try {
      const onProgress = (share) => (progress.value = share);
      const job = await submitJob(form, { idempotencyKey, onProgress, signal: removal.signal });
      row.remove();
      onSubmitted(job);
    } catch (error) {
      // A browser reports a file that it cannot read as it does a server that is down.
      const isOwnFault = error.status === 0 && !(await isReadable(file));
      setText(why, isOwnFault ? UNREADABLE : explain(error));
      progress.hidden = true;
      again.hidden = !error.mayPass;
    }
  }

  again.onclick = () => {
    setText(why, "");
    remove.focus();
    again.hidden = true;
    progress.hidden = false;
    enqueue(send);
  };
  remove.onclick = () => {
    removal.abort();
    row.remove();
  };
  enqueue(send);
}
