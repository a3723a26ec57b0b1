"""What `studiolo serve` and `studiolo mcp` need of a project and its store. HTTP and MCP are in engine.server."""
