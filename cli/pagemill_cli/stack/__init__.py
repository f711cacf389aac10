"""The whole service on one machine: `pagemill up`, and what `pagemill convert` starts."""
