"""What `make` runs on the release's code: stop each case, freeze the store, and note how the release continues it."""

import json
import os
import sys
import tempfile
from pathlib import Path

import engine
from tests.fakes.postgres import Postgres
from tests.fakes.service import Reply
from tests.releases import archive
from tests.releases.cases import SETS
from tests.releases.outside import Outside
from tests.releases.stage import Stage


def stop_all(cases, folder, outside, url):
    location = url or folder / "runs.db"
    with engine.Store(location) as store:
        for name, case in cases.items():
            print(" ", name, flush=True)
            case.write(name, folder / name)
            outside.begin("before")
            for path, replies in case.replies.items():
                outside.on(path, *(Reply("no", one) if isinstance(one, int) else one for one in replies))
            case.stop(Stage(location, store, folder / name, outside))
    if url:
        (folder / "runs.sql").write_text(archive.dump_postgres(url), "utf-8")


def continue_all(cases, frozen, outside, url, record_into):
    """Gives each case's outcome. Each run is recorded as a project test twice: at its stop and at its end."""
    outcomes = {}
    with tempfile.TemporaryDirectory() as folder:
        location = archive.unpack(frozen, Path(folder), url)
        with engine.Store(location) as store:
            for name, case in cases.items():
                print(" ", name, "goes on", flush=True)
                stage = Stage(location, store, Path(folder, name), outside)
                outside.begin("after")
                if record_into and case.is_recorded:
                    engine.record_test(record_into / name, stage.id, store, name="stopped")
                case.go_on(stage)
                outcomes[name] = stage.outcome()
                if record_into and case.is_recorded:
                    engine.record_test(record_into / name, stage.id, store, name="ended")
                    failures = [str(one) for test in engine.run_tests(record_into / name) for one in test.failures]
                    assert not failures, "\n".join(failures)
    return outcomes


def freeze(cases, stem, outside, server):
    frozen = stem.with_name(f"{stem.name}.tar.xz")
    # Not the user's own temporary folder, whose path may name them.
    with tempfile.TemporaryDirectory(prefix="release-", dir="/tmp") as name:
        folder = Path(name).resolve()
        stop_all(cases, folder, outside, server and server.fresh_database())
        archive.pack(folder, frozen)
        outcomes = continue_all(cases, frozen, outside, server and server.fresh_database(), None if server else folder)
        archive.pack(folder, frozen)
    lines = [f"{json.dumps(name)}: {json.dumps(outcome)}" for name, outcome in outcomes.items()]
    stem.with_name(f"{stem.name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(target, *sets):
    assert Path(engine.__file__).is_relative_to(Path.cwd()), "this is not the release's code"
    with Outside() as outside, Postgres() as postgres:
        os.environ.update(outside.environment)
        for name in sets:
            for backend, server in (("sqlite", None), ("postgres", postgres)):
                print(name, "on", backend, flush=True)
                freeze(SETS[name], Path(target, f"{name}.{backend}"), outside, server)


if __name__ == "__main__":
    main(*sys.argv[1:])
