"""A run as a whole: how it starts, is loaded again, gets an owner and ends."""
