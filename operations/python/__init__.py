"""The step `python`, which calls a function of the project."""

from operations.python.step import PYTHON as PYTHON
