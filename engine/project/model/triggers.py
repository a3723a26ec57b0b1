from engine.project.model.api import *  # noqa: F403  # MOVING
from engine.project.model.schedule import Schedule as Schedule
