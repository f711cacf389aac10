// Where the console is: `#/`, `#/jobs/ID` or `#/jobs/ID/PAGE`, and then the state of the list of
// jobs, as in `?show=failed&name=march&older=812,640`. So Back and a reload keep both.

const split = () => /^#?([^?]*)\??(.*)$/s.exec(location.hash).slice(1);
const withQuery = (path, query) => `#${path || "/"}${query && "?"}${query}`;

export const homeLink = () => withQuery("/", split()[1]);
export const jobLink = (id, page) => withQuery(`/jobs/${id}${page ? `/${page}` : ""}`, split()[1]);

export function listLink({ show = "", name = "", cursors = [] }) {
  const given = Object.entries({ show, name, older: cursors.join() }).filter(([, value]) => value);
  return withQuery(split()[0], new URLSearchParams(given).toString());
}

export function currentRoute() {
  const [path, query] = split();
  const [, jobId, page] = /^\/jobs\/(\w+)(?:\/(\d{1,9}))?$/.exec(path) ?? [];
  const { show = "", name = "", older = "" } = Object.fromEntries(new URLSearchParams(query));
  const cursors = older.match(/\d{1,18}/g) ?? [];
  return { jobId, page: page && Number(page), list: { show, name, cursors } };
}

/** Makes no step for Back to retrace. */
export function replaceAddress(link) {
  history.replaceState(history.state, "", link);
}
