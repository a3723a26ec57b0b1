"""Settings with `{{ ... }}` in them, and the Jinja sandbox for those that are more than a name."""
