"""The process that works on the runs. It stays warm, and forks a copy of itself for each kill."""

import gc
import json
import multiprocessing
import os
import signal
import traceback
from contextlib import contextmanager

import engine
from engine.api import project
from engine.store.sqlite.database import SqliteDatabase

_PATIENCE_SECONDS = 120


def at_each_commit(moment):
    """Calls `moment` just before and just after each commit of this process, while no other thread can commit."""
    transaction = SqliteDatabase.transaction

    @contextmanager
    def watched(self, **options):
        with self._lock:
            with transaction(self, **options) as statements:
                yield statements
                moment()
            moment()

    SqliteDatabase.transaction = watched


def with_one_seed():
    """All runs of this process draw the same random values."""
    plan_start = project.plan_start

    def seeded(*arguments, **options):
        start, secrets = plan_start(*arguments, **options)
        return start._replace(seed="calm"), secrets

    project.plan_start = seeded


class Worker:
    def __init__(self, environment):
        processes = multiprocessing.get_context("spawn")
        self._pipe, other_end = processes.Pipe()
        self._process = processes.Process(target=_serve, args=(other_end, environment))
        self._process.start()
        other_end.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._pipe.close()
        self._process.join(5)
        if self._process.is_alive():
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.join()

    def turn(self, folder, action, disturbance=None, at=0):
        """Starts the run if `action` is None, or forks or reopens it. Gives its status or "killed", and the moments.

        `disturbance` is "kill" or "pause", and happens at the moment `at` if the turn lasts that long.
        """
        self._pipe.send((folder, action, disturbance, at))
        if not self._pipe.poll(_PATIENCE_SECONDS):
            raise TimeoutError("the run hangs")
        status, moments, failure = self._pipe.recv()
        assert not failure, failure
        return status, moments


class _Turn:
    def __init__(self, disturbance, at):
        self._disturbance, self._at = disturbance, at
        self._moments, self._execution = 0, None

    def moment(self):
        self._moments += 1
        if self._moments == self._at and self._disturbance == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self._moments >= self._at and self._disturbance == "pause" and self._execution:
            self._execution.interrupt()

    def take(self, folder, action):
        try:
            with engine.Store(folder / "runs.db") as store:
                if action is None:
                    self._execution = engine.load(folder / "project", store).start()
                elif "row" in action:
                    self._execution = _start_fork(store, folder, action)
                else:
                    self._execution = store.reopen(by="the test", **action)
                return self._execution.run().status if self._execution else "refused", self._moments, None
        except Exception:
            return None, self._moments, traceback.format_exc()


def _start_fork(store, folder, action):
    """Notes the writes that the fork was refused for, and forces it. Gives None for a row that a resume has undone."""
    try:
        return store.start_fork(**action)
    except engine.WouldRepeat as refusal:
        (folder / "listed.json").write_text(json.dumps(refusal.writes))
        return store.start_fork(**action, force=True)
    except engine.UsageError as error:
        if "a resume has gone back past it" not in str(error):
            raise
        return None


def _serve(pipe, environment):
    os.setsid()
    os.environ.update(environment)
    # In a fork, a collection would touch every page of this process, and so copy it.
    gc.set_threshold(100_000)
    with_one_seed()
    at_each_commit(lambda: turn.moment())
    while True:
        try:
            folder, action, disturbance, at = pipe.recv()
        except EOFError:
            return
        turn = _Turn(disturbance, at)
        if disturbance != "kill":
            pipe.send(turn.take(folder, action))
        elif child := os.fork():
            ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if ending:
                pipe.send(("killed", at, None if ending == -signal.SIGKILL else f"the process ended with {ending}"))
        else:
            pipe.send(turn.take(folder, action))
            os._exit(0)
