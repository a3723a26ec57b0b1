"""Looks at each template for text that is valid, but may not say what was meant."""

from __future__ import annotations

from typing import Any

from engine.project.loading.context import Loading
from engine.project.loading.facts import TemplateText
from engine.project.loading.yaml_traps import check_text
from engine.project.source.yaml_nodes import Text

# Beside a query in GraphQL, Cypher or the like, these give the values of its own `$names`.
_QUERY_VALUES = ("variables", "parameters", "params", "vars", "args", "arguments")
_ODATA_OPTIONS = ("$filter", "$search", "$top", "$skiptoken", "$expand", "$select", "$orderby")


def note_slips(raw: Any, loading: Loading, shape: Any) -> None:
    """`shape` is the type that the template gives."""
    _note(raw, loading, frozenset(), is_free=shape in (str, Any) or not isinstance(raw, Text))


def _note(raw: Any, loading: Loading, own: frozenset[str] | None, *, is_free: bool = True) -> None:
    if isinstance(raw, list):
        for part in raw:
            _note(part, loading, own)
    elif isinstance(raw, dict):
        if own is not None:
            own = own.union(*(raw[key] for key in _QUERY_VALUES if isinstance(raw.get(key), dict)))
        for key, part in raw.items():
            if part == [key] and isinstance(part[0], Text) and not part[0].style:
                loading.facts.bracketed_names.append(part[0])
            # Under an operator of MongoDB's, "$amount" is a field.
            _note(part, loading, None if key.startswith("$") and key not in _ODATA_OPTIONS else own)
    elif isinstance(raw, Text):
        check_text(raw, loading, is_free=is_free)
        if "$" in raw or "[" in raw or "/:" in raw or raw.count("{") > 2 * raw.count("{{"):
            loading.facts.template_texts.append(TemplateText(raw, own))
