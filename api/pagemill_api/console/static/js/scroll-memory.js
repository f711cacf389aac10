// How far the list of jobs was scrolled, kept with each step of the history. On a phone it is the
// window that scrolls. A browser would restore that before the list has loaded.

import { byId } from "./dom.js";

// Safari refuses a page that replaces its state very often.
const SETTLE_MS = 350;

let timer;

history.scrollRestoration = "manual";

function remember() {
  clearTimeout(timer);
  history.replaceState({ list: byId("jobs").scrollTop, window: scrollY }, "");
}

export function rememberScrolling() {
  const rememberSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(remember, SETTLE_MS);
  };
  addEventListener("scroll", rememberSoon, { capture: true, passive: true });
  addEventListener("click", remember, { capture: true });
  addEventListener("beforeunload", remember);
  addEventListener("popstate", () => clearTimeout(timer));
}

/** Takes what `history.state` was on arrival. False for a step that is new. */
export function restoreScrolling(place) {
  if (!place) return false;
  byId("jobs").scrollTop = place.list;
  scrollTo(0, place.window);
  return true;
}
