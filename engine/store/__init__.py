"""The journal, the operation log, and what projects keep between runs."""
