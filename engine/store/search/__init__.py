"""Finds runs by their data. `index` keeps up with the runs, outside them, and `finding` asks it."""
