from engine.project.findings import examine as examine  # MOVING
from engine.project.findings import find_problems as find_problems
