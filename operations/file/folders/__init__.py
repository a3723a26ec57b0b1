"""The places in which files are: this machine, and servers. The `file` step and the file functions use them alike."""
