"""Hosts for scripts and JavaScript that run outside a project."""

from datetime import datetime
from functools import partial
from random import Random

from engine.errors import Position, ScriptError, StepError
from engine.limits import Limits
from engine.script import compile_script
from engine.script.globals import Globals
from engine.script.javascript import compile_javascript
from engine.script.standalone import StandaloneHost, locate_in


def run(text, host=None, arguments=(), **bound):
    return compile_script(text, partial(locate_in, text), bound=bound).run(host or StandaloneHost(), arguments, bound)


def host_with(**members):
    host = StandaloneHost()
    vars(host).update(members)
    return host


class FakeGlobals(Globals):
    def __init__(self):
        super().__init__()
        self.written = []

    def get(self, name):
        if name == "unsetKey":
            raise StepError("set the environment variable KEY")
        return "Main" if name == "jitterbit.operation.name" else super().get(name)

    def set(self, name, value):
        self.written.append(name)
        super().set(name, value)


class FakeHost:
    limits = Limits()
    source = None

    def __init__(self, **values):
        self.globals = FakeGlobals()
        for name, value in values.items():
            self.globals.set(name, value)
        self.globals.written.clear()
        self.random = Random(7)
        self.logs = []
        self.clock_reads = 0

    def checkpoint(self):
        pass

    def check_stop(self):
        pass

    def seconds_left(self):
        return 1000

    def begin_work(self, seconds):
        return seconds

    def stop_work(self, message, draws=0):
        self.checkpoint()
        raise ScriptError(message)

    def connection_settings(self):
        return ""

    def log(self, text, level="info"):
        self.logs.append(text)

    def now(self):
        self.clock_reads += 1
        return datetime(2026, 1, 5, 23, 30)


def compiled(text, **limits):
    def locate(offset):
        return Position("a.js", text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))

    return compile_javascript(text, locate, limits=Limits(**limits))
