"""The log viewer: its pages and their data. All of it is behind the admin token."""
