"""Jobs: their stages, their events, and what users do to them."""
