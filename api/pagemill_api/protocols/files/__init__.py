"""Files that are uploaded ahead of a call, as both Mistral's and OpenAI's clients do."""
