"""Pages: which comes next, and how a claimed one ends."""
