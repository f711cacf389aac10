"""The S3 bucket: where objects lie, and how they are written and read back whole."""
