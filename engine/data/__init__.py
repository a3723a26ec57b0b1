"""The values that a run holds, and the marks that some of them carry."""
