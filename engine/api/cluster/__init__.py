"""Hands runs and schedules to a cluster, and follows them in the store. Temporal is in engine.cluster."""
