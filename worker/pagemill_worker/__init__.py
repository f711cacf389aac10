"""The coordinator, the page worker and the model servers that they use."""
