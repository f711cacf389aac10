"""What the API and the workers share: settings, errors, the ledger, storage and messages."""
