// Signing in and out. Leaving reloads the page, so that nothing of a tenant stays in memory.
//
// A tab cannot reach the key that another keeps in its session storage. So all tabs share a random
// session id in local storage, and a key counts only while the id that it came with is there. That
// also holds for a tab that is asleep or closed at the time, and comes back later.

import { dropKey, explain, getJson, useKey } from "./api.js";
import { byId, setText } from "./dom.js";
import { randomId } from "./random-id.js";

const STORED_KEY = "pagemill.key";
const SESSION_ID = "pagemill.session";

const currentSession = () => localStorage.getItem(SESSION_ID) ?? "";
const hasSessionEnded = () => sessionStorage.getItem(SESSION_ID) !== currentSession();

function joinSession() {
  if (!currentSession()) localStorage.setItem(SESSION_ID, randomId());
  sessionStorage.setItem(SESSION_ID, currentSession());
}

function forgetKey() {
  sessionStorage.removeItem(STORED_KEY);
  localStorage.removeItem(STORED_KEY);
}

function forgetThisTab() {
  sessionStorage.removeItem(STORED_KEY);
  sessionStorage.removeItem(SESSION_ID);
}

function leave(address = location.pathname) {
  dropKey();
  forgetThisTab();
  document.body.hidden = true;
  // An upload would have the browser offer to stay.
  addEventListener("beforeunload", (event) => event.stopImmediatePropagation(), { capture: true });
  history.replaceState(null, "", address);
  location.reload();
}

export function signOut({ keepsAddress }) {
  forgetKey();
  localStorage.removeItem(SESSION_ID);
  leave(keepsAddress ? location.href : undefined);
}

function leaveWhenSessionEnds() {
  const check = () => hasSessionEnded() && leave();
  addEventListener("storage", check);
  // A page that Back brings out of the browser's cache has missed the events.
  addEventListener("pageshow", check);
  check();
}

async function isAccepted(key) {
  const problem = byId("sign-in-error");
  if (!/^[ -~]+$/.test(key)) {
    setText(problem, "That is not a key: it has characters that no key has. Copy it again.");
    return false;
  }
  try {
    useKey(key);
    await getJson("jobs?limit=1");
  } catch (error) {
    if (error.status === 401) forgetKey();
    setText(problem, explain(error));
    return false;
  }
  // After the reload, this function finds the key refused and says why.
  useKey(key, () => location.reload());
  return true;
}

function askForKey() {
  const form = byId("sign-in-form");
  byId("sign-in").hidden = false;
  form.elements.key.focus();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const key = form.elements.key.value.trim();
      if (!(await isAccepted(key))) return;
      forgetKey();
      (form.elements.remember.checked ? localStorage : sessionStorage).setItem(STORED_KEY, key);
      joinSession();
      resolve();
    };
  });
}

/** Resolves once the API has accepted a key. */
export async function signIn() {
  if (hasSessionEnded()) forgetThisTab();
  const stored = sessionStorage.getItem(STORED_KEY) ?? localStorage.getItem(STORED_KEY);
  if (stored) joinSession();
  if (!stored || !(await isAccepted(stored))) await askForKey();
  byId("sign-in").remove();
  leaveWhenSessionEnds();
}
