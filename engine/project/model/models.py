from engine.project.model.project_file import *  # noqa: F403  # MOVING
