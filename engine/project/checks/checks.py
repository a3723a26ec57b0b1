from engine.project.checks.steps import StepCheck as StepCheck  # MOVING
