"""Runs on many machines: PostgreSQL holds all that is known about a run, and Temporal gets a worker to look at it.

Only ids pass through Temporal. A worker decides from the store alone, so a late or repeated task does no harm.
"""
