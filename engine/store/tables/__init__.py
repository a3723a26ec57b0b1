"""Reads and writes the tables, in the SQL that SQLite and PostgreSQL share."""
