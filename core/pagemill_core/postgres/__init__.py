"""Connections and transactions. The statements are in `ledger`."""
