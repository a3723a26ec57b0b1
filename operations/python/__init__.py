"""The step `python`, which calls a function of the project."""
