"""A case is a line of script, then `  // ` and its result: JSON, or `error[ at COLUMN]: part of the message`."""

import json
import re

import pytest

from engine import evaluate
from engine.errors import ScriptError

MARK = "  // "


def check_case(line):
    script, _, expected = line.partition(MARK)
    if failure := re.fullmatch(r"error(?: at (\d+))?: (.*)", expected):
        with pytest.raises(ScriptError) as caught:
            evaluate(script)
        assert failure[2] in caught.value.message
        assert caught.value.position.column == int(failure[1] or caught.value.position.column)
    else:
        # Compared as JSON, so that 1, 1.0 and true all differ.
        assert json.dumps(evaluate(script), sort_keys=True) == json.dumps(json.loads(expected), sort_keys=True)
