"""What `engine` exports is what the manual shows, and no more."""

import ast
import inspect
import re
import sys
import textwrap

import pytest

import engine
from tests.harness import ROOT

# Users get these from the engine, so the parameters of their constructors are not public.
MADE_BY_THE_ENGINE = {
    *("Condition", "Entry", "Execution", "Expression", "JavaScript", "Lazy", "Loading", "Project", "Run", "Script"),
    *("StepCheck", "StepContext", "Steps", "Variable", "File", "Records", "RecordsWriter"),
}


def words_in_code(*pages):
    text = "\n".join((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    return set(re.findall(r"\w+", "\n".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


SHOWN = words_in_code("python-api.md", "extending.md")
YAML_KEYS = words_in_code("reference/project.md", "reference/steps.md")


def members(cls):
    """Also those that it inherits from the engine's own classes, and the attributes that its methods set."""
    for base in cls.__mro__:
        if base.__module__.startswith("engine."):
            yield from vars(base)
            yield from inspect.get_annotations(base)
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
                if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                    yield node.attr


def public_members(cls):
    names = {name for name in members(cls) if not name.startswith("_")}
    if issubclass(cls, engine.Settings):
        return {name for name in names - (cls.model_fields.keys() & YAML_KEYS) if not name.startswith("model_")}
    return names


def groups_of(cls):
    """The classes of the same module that its properties give, such as that of `step.waits`."""
    given = [one.fget.__annotations__.get("return") for one in vars(cls).values() if isinstance(one, property)]
    module = vars(sys.modules[cls.__module__])
    return [one for one in map(module.get, given) if inspect.isclass(one) and one.__module__ == cls.__module__]


# By name: the exported values, and the groups of members that the classes among them have.
SURFACE = {name: getattr(engine, name) for name in engine.__all__}
GROUPS = {one.__name__: one for cls in SURFACE.values() if inspect.isclass(cls) for one in groups_of(cls)}
SURFACE |= GROUPS


def parameters(function):
    return [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")]


def functions(name):
    """The exported function, or the methods of the exported class that a user may call."""
    value = SURFACE[name]
    if not inspect.isclass(value):
        return [value] if inspect.isfunction(value) else []
    names = public_members(value) | (set() if name in MADE_BY_THE_ENGINE or name in GROUPS else {"__init__"})
    found = [getattr(value, member, None) for member in names]
    return [one for one in found if inspect.isroutine(one) and getattr(one, "__module__", "").startswith("engine.")]


@pytest.mark.slow
@pytest.mark.parametrize("name", SURFACE)
def test_the_manual_shows_each_name_with_its_members_and_parameters(name):
    value = SURFACE[name]
    words = {name} - GROUPS.keys() | (public_members(value) if inspect.isclass(value) else set())
    words |= {parameter.name for function in functions(name) for parameter in parameters(function)}
    assert sorted(words - SHOWN) == [], "describe them in the manual, or make them private"


@pytest.mark.slow
def test_no_public_function_takes_options_of_any_name_and_type():
    vague = [
        function.__qualname__
        for name in SURFACE
        for function in functions(name)
        if any(one.kind is one.VAR_KEYWORD and "Any" in str(one.annotation) for one in parameters(function))
    ]
    assert vague == []


def test_each_name_that_the_manual_takes_from_engine_is_exported():
    text = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/**/*.md") if page.name != "architecture.md")
    names = re.findall(r"\bengine\.(\w+)", text)
    names += [name for listed in re.findall(r"^from engine import (.*)", text, re.M) for name in listed.split(", ")]
    assert names
    assert sorted(set(names) - set(engine.__all__)) == []
