"""Only the database that owns the bucket may change it. A restored copy does not."""
