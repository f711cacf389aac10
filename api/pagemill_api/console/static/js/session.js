// Signing in and out. Leaving reloads the page, so that nothing of a tenant stays in memory.

import { explain, getJson, useKey } from "./api.js";
import { byId, setText } from "./dom.js";

const STORED_KEY = "pagemill.key";

function forgetKey() {
  sessionStorage.removeItem(STORED_KEY);
  localStorage.removeItem(STORED_KEY);
}

export function signOut() {
  forgetKey();
  history.replaceState(null, "", location.pathname);
  location.reload();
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

/** Resolves once the API has accepted a key. */
export async function signIn() {
  const stored = sessionStorage.getItem(STORED_KEY) ?? localStorage.getItem(STORED_KEY);
  if (stored && (await isAccepted(stored))) return;

  const form = byId("sign-in-form");
  byId("sign-in").hidden = false;
  form.elements.key.focus();
  await new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const key = form.elements.key.value.trim();
      if (!(await isAccepted(key))) return;
      forgetKey();
      (form.elements.remember.checked ? localStorage : sessionStorage).setItem(STORED_KEY, key);
      resolve();
    };
  });
  byId("sign-in").remove();
}
