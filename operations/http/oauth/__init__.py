"""OAuth 2.0: the grants by which a connection gets its tokens."""
