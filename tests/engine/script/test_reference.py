import os
import re
from functools import partial
from pathlib import Path

import pytest

from engine.script import compile_script
from engine.script.functions import MODULES, functions_in
from engine.script.functions.not_offered import ALTERNATIVES
from engine.script.standalone import locate_in
from tests.engine.script.case_lines import MARK, check_case
from tests.engine.script.reference import entry_for, function_reference

DOCS = Path(__file__).parents[3] / "docs"
BUILT_IN = {function.name: function for module in MODULES for function in functions_in(module).values()}


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_examples_of_a_function_hold(name):
    examples = entry_for(BUILT_IN[name]).examples
    assert any(f"{name}(" in example for example in examples)
    for example in examples:
        if MARK in example:
            check_case(example)
        else:
            assert compile_script(example, partial(locate_in, example)).problems == []


@pytest.mark.parametrize("page", ["script.md", "jitterbit-differences.md"])
def test_the_examples_on_a_page_hold(page):
    for block in re.findall(r"```js\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        for line in block.splitlines():
            if MARK in line:
                check_case(line)


@pytest.mark.parametrize("module", MODULES)
def test_the_index_lists_what_a_module_defines(module):
    assert sorted(MODULES[module].lower().split()) == sorted(functions_in(module))


def test_no_function_is_both_offered_and_not():
    assert not set(" ".join(ALTERNATIVES).split()) & set(" ".join(MODULES.values()).split())


def test_the_page_is_current():
    page = DOCS / "functions.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(function_reference(), "utf-8")
    is_current = page.read_text("utf-8") == function_reference()
    assert is_current, "docs/functions.md is stale: UPDATE_DOCS=1 uv run pytest tests/engine/script/test_reference.py"
