"""From project files to a checked definition: YAML with positions, pydantic models, the graph and its checks."""
