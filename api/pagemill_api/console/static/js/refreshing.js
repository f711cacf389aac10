// Keeps a view current: one refresh at a time, none in a hidden tab, and onwards after an outage.

import { explain } from "./api.js";
import { byId, setText } from "./dom.js";

const SHORTEST_GAP_MS = 400;
const SECONDS_AFTER_FAILURE = 2;

const outages = new Map();

function noteOutage(refresh, detail) {
  if (detail) outages.set(refresh, `${detail} Trying again…`);
  else outages.delete(refresh);
  setText(byId("outage"), outages.values().next().value ?? "");
}

/** `refresh` returns the seconds until it is next due. The returned function asks for it sooner. */
export function keepFresh(refresh, signal) {
  let isWanted = false;
  let wake = () => {};
  const hurry = () => {
    isWanted = true;
    wake();
  };

  async function attempt() {
    try {
      const seconds = await refresh();
      noteOutage(refresh, "");
      return seconds;
    } catch (error) {
      noteOutage(refresh, explain(error));
      return SECONDS_AFTER_FAILURE;
    }
  }

  async function loop() {
    while (!signal?.aborted) {
      isWanted = false;
      const seconds = document.hidden ? 60 : await attempt();
      await new Promise((resume) => setTimeout(resume, SHORTEST_GAP_MS));
      if (isWanted) continue;
      await new Promise((resume) => {
        wake = resume;
        setTimeout(resume, seconds * 1000);
      });
    }
  }

  document.addEventListener("visibilitychange", hurry, { signal });
  signal?.addEventListener("abort", () => noteOutage(refresh, ""));
  queueMicrotask(loop);
  return hurry;
}
