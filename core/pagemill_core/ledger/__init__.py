"""Every state change of a job, a page or a webhook. core/README.md has the rules."""
