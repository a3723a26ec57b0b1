"""What programs and the fronts call. Only the names that `engine` exports are public."""
