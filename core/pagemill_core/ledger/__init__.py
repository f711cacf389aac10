"""Every state change of a job, a page or a webhook. docs/design.md gives the rules.

A transition is one guarded UPDATE that also writes its event. Pages are locked before their job.
"""
