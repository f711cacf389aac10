// Puts the views together and shows the one that the address names.

import { byId } from "./dom.js";
import { JobList } from "./job-list.js";
import { JobView } from "./job-view.js";
import { NewJob } from "./new-job.js";
import { currentRoute, homeLink, jobLink } from "./routes.js";
import { rememberScrolling } from "./scroll-memory.js";
import { signIn, signOut } from "./session.js";

await signIn();

const list = new JobList();
const jobView = new JobView({
  onJob: (job) => list.update(job),
  onDeleted(id) {
    list.refreshSoon();
    if (currentRoute().jobId === id) location.hash = homeLink();
  },
});
const newJob = new NewJob({
  onSubmitted(job, { isAlone }) {
    list.showNewest();
    if (isAlone && !currentRoute().jobId) location.hash = jobLink(job.id);
  },
});

let openId = null;

function showRoute() {
  const { jobId, page, list: state } = currentRoute();
  const place = history.state;
  list.select(jobId);
  if (jobId) {
    newJob.close();
    jobView.open(jobId, page);
  } else if (openId !== undefined) {
    jobView.close();
    newJob.open();
  }
  openId = jobId;
  list.follow(state, place);
}

// An address that this key cannot open is kept for the next one.
const isJobMissing = () => Boolean(byId("job-missing").textContent);
byId("sign-out").onclick = () => signOut({ keepsAddress: isJobMissing() });
byId("other-key").lastElementChild.onclick = byId("sign-out").onclick;
rememberScrolling();
byId("app").hidden = false;
addEventListener("hashchange", showRoute);
showRoute();
