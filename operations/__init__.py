"""What operations are made of: a module or package per step kind, with its connection type."""
