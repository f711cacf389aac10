"""The page pipeline as a RunPod serverless worker, with no ledger and no bucket."""
