"""Files: the step `file`, the connection type `folder`, and the file functions of scripts."""
