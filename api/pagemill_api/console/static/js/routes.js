// Where the console is: `#/`, `#/jobs/ID` or `#/jobs/ID/PAGE`.

export const jobLink = (id, page) => (page ? `#/jobs/${id}/${page}` : `#/jobs/${id}`);

export function currentRoute() {
  const [, jobId, page] = /^#\/jobs\/(\w+)(?:\/(\d{1,9}))?$/.exec(location.hash) ?? [];
  return { jobId, page: page && Number(page) };
}
