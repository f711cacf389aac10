// Requests to the API. The key travels in a header and nowhere else.

export class ApiError extends Error {
  /** `status` is 0 when nothing answered. */
  constructor(status, body = "") {
    super(detailOf(status, body));
    this.status = status;
  }

  get mayPass() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

function detailOf(status, body) {
  if (!status) return "Pagemill cannot be reached.";
  const fromProxy = `The server answered with status ${status}.`;
  try {
    return JSON.parse(body).detail ?? fromProxy;
  } catch {
    return fromProxy;
  }
}

let authorization = "";
let whenRefused = () => {};
const signedOut = new AbortController();

const untilSignedOut = (signal) => AbortSignal.any([signedOut.signal, signal].filter(Boolean));

export function useKey(key, onRefused = () => {}) {
  authorization = `Bearer ${key}`;
  whenRefused = onRefused;
}

/** Calls off every request, and all that follow. */
export function dropKey() {
  authorization = "";
  signedOut.abort();
}

function refusal(status, body) {
  if (status === 401) whenRefused();
  return new ApiError(status, body);
}

/** Awaits a step of a transfer, so that a lost, slow or garbled reply is an ApiError at any point. */
export async function transfer(step) {
  try {
    return await step;
  } catch (error) {
    throw error.name === "AbortError" ? error : new ApiError(0);
  }
}

/** Paths are relative, so that a proxy may serve Pagemill under a prefix. */
export async function request(path, { method, json, headers, signal } = {}) {
  const reply = await transfer(
    fetch(`v1/${path}`, {
      method,
      signal: untilSignedOut(signal),
      cache: "no-store",
      body: json && JSON.stringify(json),
      headers: {
        Authorization: authorization,
        ...(json && { "Content-Type": "application/json" }),
        ...headers,
      },
    }),
  );
  if (!reply.ok) throw refusal(reply.status, await transfer(reply.text()));
  return reply;
}

export async function getJson(path, signal) {
  const limits = [AbortSignal.timeout(30_000), signal].filter(Boolean);
  return transfer((await request(path, { signal: AbortSignal.any(limits) })).json());
}

export async function getBlob(path, signal) {
  return transfer((await request(path, { signal })).blob());
}

/** Returns the job. It uses XMLHttpRequest because `fetch` reports no progress of an upload. */
export function submitJob(form, { idempotencyKey, onProgress, signal: removal }) {
  const signal = untilSignedOut(removal);
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const upload = new XMLHttpRequest();
    upload.open("POST", "v1/jobs");
    upload.setRequestHeader("Authorization", authorization);
    upload.setRequestHeader("Idempotency-Key", idempotencyKey);
    upload.upload.onprogress = ({ loaded, total }) => onProgress(loaded / (total || 1));
    upload.onloadend = () => {
      if (signal.aborted) reject(signal.reason);
      else if (upload.status === 202) resolve(JSON.parse(upload.response));
      else reject(refusal(upload.status, upload.response));
    };
    signal.addEventListener("abort", () => upload.abort());
    upload.send(form);
  });
}

/** For a `catch`: the words for a failed request, or "" for one that was called off. */
export function explain(error) {
  if (error.name === "AbortError") return "";
  if (error instanceof ApiError) return error.message;
  throw error;
}
