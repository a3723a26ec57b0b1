"""Checks the texts of a template for YAML's traps, and notes those that may hold a foreign placeholder."""

from __future__ import annotations

from typing import Any

from engine.project.loading.context import Loading
from engine.project.loading.facts import TemplateText
from engine.project.loading.yaml_traps import check_text
from engine.project.source.yaml_nodes import Text

# Beside a query in GraphQL, Cypher or the like, these keys give the values of its own `$names`.
_QUERY_VALUES = ("variables", "parameters", "params", "vars", "args", "arguments")
_ODATA_OPTIONS = ("$filter", "$search", "$top", "$skiptoken", "$expand", "$select", "$orderby")


def check_texts(raw: Any, loading: Loading, foreign: frozenset[str] | None = frozenset(), is_free: bool = True) -> None:
    """See `TemplateText` for `foreign`, and `check_text` for `is_free`."""
    if isinstance(raw, list):
        for part in raw:
            check_texts(part, loading, foreign)
    elif isinstance(raw, dict):
        if foreign is not None:
            foreign = foreign.union(*(raw[key] for key in _QUERY_VALUES if isinstance(raw.get(key), dict)))
        for key, part in raw.items():
            if part == [key] and isinstance(part[0], Text) and not part[0].style:
                loading.facts.bracketed_names.append(part[0])
            # Under an operator of MongoDB's, "$amount" is a field.
            check_texts(part, loading, None if key.startswith("$") and key not in _ODATA_OPTIONS else foreign)
    elif isinstance(raw, Text):
        check_text(raw, loading, is_free=is_free)
        if "$" in raw or "[" in raw or "/:" in raw or raw.count("{") > 2 * raw.count("{{"):
            loading.facts.template_texts.append(TemplateText(raw, foreign))
