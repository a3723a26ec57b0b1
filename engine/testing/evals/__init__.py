"""Evaluations: runs that ask the real models and search the real documents, and touch nothing else."""
