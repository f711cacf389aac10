"""Taking a request in: its body, under limits, up to the recorded job."""
