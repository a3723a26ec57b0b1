"""The contents of files and of long lists, kept once in the store and read piece by piece."""
