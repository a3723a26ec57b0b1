"""Chains, operations and steps, and what a step kind sees of them."""
