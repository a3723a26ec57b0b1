"""To see a failure: uv run python -m tests.crash --projects 1 --seed SEED --show"""

import pytest

from tests.crash.projects import BLOCKS, LEAVES, generate
from tests.crash.trials import trials

pytestmark = pytest.mark.slow

SEEDS = range(1, 39)


@pytest.fixture(scope="module")
def trial():
    with trials() as opened:
        yield opened


@pytest.mark.parametrize("seed", [*SEEDS, 583])
def test_a_disturbed_run_ends_like_an_undisturbed_one_and_repeats_no_write(trial, seed):
    trial.check(seed)


@pytest.mark.parametrize("seed", SEEDS[:15])
def test_a_disturbed_fork_keeps_its_value_and_repeats_only_listed_writes(trial, seed):
    trial.check_fork(seed)


def test_the_seeds_reach_every_kind_of_step():
    assert set().union(*(generate(seed)[1] for seed in SEEDS)) == {*LEAVES, *BLOCKS}
