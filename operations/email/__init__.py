"""Mail over SMTP: the connection type, the step and the script functions."""
