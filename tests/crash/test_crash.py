import pytest

from tests.crash.drill import drill

pytestmark = pytest.mark.slow


def test_a_run_that_is_killed_at_random_commits_ends_like_a_calm_one():
    _, kills, moments = drill(least_kills=30, seed=7, every_commit=False)
    assert kills >= 30
    assert moments > 40
