// The queue of files on their way to the API. A file keeps its row until it has become a job.

import { explain, submitJob } from "./api.js";
import { byId, fromTemplate, setText } from "./dom.js";
import { randomId } from "./random-id.js";

// Leaves the browser connections for the job that is being watched.
const AT_ONCE = 2;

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

export function upload(file, options, onSubmitted) {
  const form = new FormData();
  // Options first: the API then refuses a wrong one before it has taken the whole file.
  for (const [name, value] of options) form.append(name, value);
  form.append("file", file);
  const idempotencyKey = randomId();

  const row = fromTemplate("upload-row");
  const [progress, why, again, remove] = row.querySelectorAll("progress, .why, button");
  const removal = new AbortController();

  async function send() {
    try {
      const onProgress = (share) => (progress.value = share);
      const job = await submitJob(form, { idempotencyKey, onProgress, signal: removal.signal });
      row.remove();
      onSubmitted(job);
    } catch (error) {
      setText(why, explain(error));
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
  setText(row.querySelector(".name"), file.name);
  byId("uploads").append(row);
  row.scrollIntoView({ block: "nearest" });
  enqueue(send);
}
