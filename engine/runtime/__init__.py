"""Runs: operations and their chains, steps, variables, and the effect function that makes a run repeatable."""
