"""API triggers: from a request to a run, and back to a response."""
