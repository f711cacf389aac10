// Puts the views together and shows the one that the address names.

import { byId } from "./dom.js";
import { JobList } from "./job-list.js";
import { JobView } from "./job-view.js";
import { NewJob } from "./new-job.js";
import { currentRoute, jobLink } from "./routes.js";
import { signIn, signOut } from "./session.js";

await signIn();

const list = new JobList();
const jobView = new JobView({
  onJob: (job) => list.update(job),
  onDeleted(id) {
    list.refreshSoon();
    if (currentRoute().jobId === id) location.hash = "#/";
  },
});
const newJob = new NewJob({
  onSubmitted(job, { isAlone }) {
    list.refreshSoon();
    if (isAlone && !currentRoute().jobId) location.hash = jobLink(job.id);
  },
});

function showRoute() {
  const { jobId, page } = currentRoute();
  list.select(jobId);
  if (jobId) {
    newJob.close();
    jobView.open(jobId, page);
  } else {
    jobView.close();
    newJob.open();
  }
}

byId("sign-out").onclick = signOut;
byId("app").hidden = false;
addEventListener("hashchange", showRoute);
showRoute();
