"""Any text gives a plain value, or a ScriptError with a position."""

import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial

from engine.data.values import is_too_deep, to_json
from engine.errors import ScriptError
from engine.limits import Limits
from engine.script import compile_script
from engine.script.standalone import StandaloneHost, locate_in

SMALL = Limits(loop_passes=20, value_size=10_000)
FROM_SQL = (Decimal("1.50"), Decimal("NaN"), date.max, time(1, 2), datetime(2025, 1, 1, tzinfo=UTC), b"\0\xff")
PLAIN_TYPES = {type(None), bool, int, float, str, list, dict, *map(type, FROM_SQL)}


class HarmlessHost(StandaloneHost):
    def __init__(self):
        super().__init__()
        self.limits = SMALL
        self.random = random.Random(0)
        self.source = {"rows": [{"id": 1, "tags": ["a"]}, None], "name": "x"}
        self.passes = 0

    def sleep(self, seconds):
        pass

    def seconds_left(self):
        return 0.1

    def checkpoint(self):
        self.passes += 1
        if self.passes > 500:
            raise ScriptError("too many passes in all")


def assert_plain(value):
    assert type(value) in PLAIN_TYPES
    if isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            assert_plain(member)


def check_any_text(text):
    host = HarmlessHost()
    try:
        values = [compile_script(text, partial(locate_in, text), limits=SMALL).run(host, FROM_SQL)]
    except ScriptError as error:
        assert error.position is not None
        values = []
    for value in values + [host.globals.get(name) for name in host.globals.names()]:
        assert not is_too_deep(value)
        assert_plain(value)
        to_json(value)
    assert host.source == HarmlessHost().source
