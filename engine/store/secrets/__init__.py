"""Finds a run's secrets in text, so that none is stored or shown."""
