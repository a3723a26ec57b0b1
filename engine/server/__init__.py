"""`studiolo serve`: API triggers, schedules and the log viewer, as a thin front over the public API."""
