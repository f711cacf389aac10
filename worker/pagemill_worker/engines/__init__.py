"""The built-in model servers, for machines that cannot run vLLM."""
