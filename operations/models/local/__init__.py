"""The embedded model: llama.cpp's server on a loopback port, for trying things out without an API key."""

from operations.models.local.launcher import LocalServer, start

__all__ = ["LocalServer", "start"]
