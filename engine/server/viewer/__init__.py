"""The log viewer: its pages and their data. All of it is behind the admin token."""

from engine.server.viewer.access import is_admin
from engine.server.viewer.routes import viewer_routes

__all__ = ["is_admin", "viewer_routes"]
