"""What `serve`, `mcp` and `worker` need of the store. Their protocols are in engine.server and engine.cluster."""
