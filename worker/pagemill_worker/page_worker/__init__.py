"""The worker: claims pages, has them read, and stores them."""
