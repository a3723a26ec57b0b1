"""What can be found only when the whole project is known."""
