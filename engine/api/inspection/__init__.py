"""Looks into a stored run with a read-only replay: its variables at a step, a script's value there, and changes."""
