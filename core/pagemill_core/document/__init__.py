"""The typed page: what every reader yields, and every export is written from."""
