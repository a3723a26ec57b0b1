"""What every model needs while it is validated: where to note problems and facts, and the installed kinds."""
