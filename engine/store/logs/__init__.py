"""Reads the operation log for people, with secrets masked."""
