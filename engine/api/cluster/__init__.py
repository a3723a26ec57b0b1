"""What a cluster does in the store, on the side of a caller and of a worker. Temporal is in engine.cluster."""
