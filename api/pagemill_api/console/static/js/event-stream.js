// A job's server-sent events. EventSource cannot send the key, so the stream is read by hand.

import { request, transfer } from "./api.js";

// The server pings every 15 seconds.
const LONGEST_SILENCE_MS = 45_000;

/** Yields `{id, data}` until the stream ends, breaks or falls silent. */
export async function* readEvents(jobId, lastEventId, signal) {
  const silence = new AbortController();
  let watchdog;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
  };
  try {
    expectMore();
    const reply = await request(`jobs/${jobId}/events`, {
      headers: { "Last-Event-ID": lastEventId },
      signal: AbortSignal.any([signal, silence.signal]),
    });
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (;;) {
      const { done, value } = await transfer(reader.read());
      if (done) return;
      expectMore();
      const messages = (unfinished + value).split("\n\n");
      unfinished = messages.pop();
      for (const message of messages) {
        const data = /^data: (.*)$/m.exec(message);
        if (data) yield { id: /^id: (.*)$/m.exec(message)[1], data: JSON.parse(data[1]) };
      }
    }
  } finally {
    clearTimeout(watchdog);
  }
}
