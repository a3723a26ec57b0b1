"""The log viewer: its pages and their data. All of it needs a token, and each route a role."""
