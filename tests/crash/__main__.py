"""Kills and resumes runs, and compares each with an undisturbed one.

uv run python -m tests.crash --kills 1000                  # one project, at every commit and then at random
uv run python -m tests.crash --projects 5000               # random projects, with the seeds 1 to 5000
uv run python -m tests.crash --projects 1 --seed 7 --show  # one of them, and what happens to it
uv run python -m tests.crash --projects 500 --forks        # forks of their runs, at random rows
"""

import argparse
import sys

from tests.crash.drill import drill
from tests.crash.trials import trials


def run_trials(seeds, show, forks, most):
    failed = []
    with trials(print) if show else trials() as trial:
        for seed in seeds:
            try:
                trial.check_fork(seed) if forks else trial.check(seed, most)
            except AssertionError as failure:
                failed.append(seed)
                print(f"seed {seed}: {failure}", flush=True)
            except Exception as bug:
                bug.add_note(f"The seed is {seed}.")
                raise
    print(", ".join(f"{count:,} {what}" for what, count in trial.counts.items()))
    print(f"{len(failed)} failed, with the seeds {failed}" if failed else "Every run ended as it should")
    return bool(failed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--kills", type=int, default=1000, help="random kills of the drill, after one at each moment")
    what.add_argument("--projects", type=int, help="how many random projects to try")
    parser.add_argument("--seed", type=int, default=1, help="the drill's seed, or that of the first project")
    parser.add_argument("--show", action="store_true", help="print each project, its turns and its questions")
    parser.add_argument("--forks", action="store_true", help="fork each project's run, and disturb the fork")
    parser.add_argument("--most", type=int, default=4, help="the most kills and pauses in one project's run")
    arguments = parser.parse_args()
    if arguments.projects is not None:
        seeds = range(arguments.seed, arguments.seed + arguments.projects)
        return run_trials(seeds, arguments.show, arguments.forks, arguments.most)
    runs, kills, moments = drill(arguments.kills, arguments.seed, every_commit=True)
    print(f"{moments} moments around commits, {runs} runs, {kills} kills: every run ended like the calm one")
    return 0


if __name__ == "__main__":
    sys.exit(main())
