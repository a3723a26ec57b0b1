"""A project's files, and their YAML with positions."""
