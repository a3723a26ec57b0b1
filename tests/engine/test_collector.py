import gc
import sys

import pytest

from engine.collector import collector_paused


@pytest.fixture
def imports(monkeypatch):
    def load():
        with collector_paused():
            monkeypatch.setitem(sys.modules, "made_up", sys)

    yield load
    gc.unfreeze()


def test_a_program_s_garbage_is_still_collected(imports):
    ended = []
    cycle = type("Cycle", (), {"__del__": lambda self: ended.append(True)})()
    cycle.own = cycle
    imports()
    del cycle
    gc.collect()
    assert gc.isenabled() and ended


def test_what_a_program_has_frozen_stays_so(imports):
    gc.freeze()
    imports()
    assert gc.get_freeze_count()
