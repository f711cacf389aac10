"""The child processes in which documents are opened, and the pool that keeps them."""
