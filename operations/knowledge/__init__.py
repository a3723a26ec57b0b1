"""Keyword search in the documents of a project."""
