"""A package, so that the browser can last for these tests and no longer."""
