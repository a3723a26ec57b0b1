"""SQL databases: the connection type, the step and the script functions."""
