"""Project tests: runs whose effects are answered from a file, and recordings that write such files."""

from engine.testing.recording import Recording, record_test
from engine.testing.runner import Verdict, run_tests

__all__ = ["Recording", "Verdict", "record_test", "run_tests"]
