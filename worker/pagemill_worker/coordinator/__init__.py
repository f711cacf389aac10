"""The coordinator: fetches, splits, assembles, delivers webhooks and sweeps."""
