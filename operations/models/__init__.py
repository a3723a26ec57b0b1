"""Language models: their connections, providers and the agent step."""
