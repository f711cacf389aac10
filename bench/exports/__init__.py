"""What the exports cost, and how right they are."""
