"""The pydantic models of a project file, and the `Definition` that they add up to."""
