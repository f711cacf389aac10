"""An MCP server, through which an agent converts a document and reads it a little at a time."""
