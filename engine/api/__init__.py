"""`Project` and `Store`: what programs and the fronts call."""
