"""The step `search`."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from engine import ConnectionReference, EffectKind, Settings, StepContext, StepError, StepKind, Template, Value

KnowledgeName = Annotated[str, ConnectionReference("knowledge")]
Limit = Annotated[int, Field(ge=1, le=1000)]
_MOST_QUERY_CHARS = 10_000


class _Search(EffectKind):
    example: Value = [{"source": "docs/leave.md", "text": "The passage."}]  # noqa: RUF012
    is_evaluated = True

    def summary(self, request: Value) -> str:
        return f'a search of "{request["connection"]}"'

    def from_answer(self, request: Value, answer: Value) -> Value:
        passages = answer if isinstance(answer, list) else [answer]
        if not all(isinstance(one, dict) and {"source", "text"} <= one.keys() for one in passages):
            raise ValueError('should be a list of passages, each with "source" and "text"')
        return [one | {"score": one.get("score", 1)} for one in passages]


_SEARCH = _Search("search")


class Search(Settings):
    connection: KnowledgeName = Field(description="A connection of the type `knowledge`.")
    query: Template[str] = Field(description="Words. A passage needs only one of them.")
    limit: Template[Limit] = Field(Template(5), description="The most passages.")


def search(connection: str, query: str, limit: int, step: StepContext) -> list[dict[str, Value]]:
    if len(query) > _MOST_QUERY_CHARS:
        problem = f"the query has {len(query):,} characters, and the most is {_MOST_QUERY_CHARS:,}"
        raise StepError(problem, retryable=False, kind="limit")
    knowledge, request = step.connection(connection), {"connection": connection, "query": query, "limit": limit}
    return step.effect(_SEARCH, request, lambda: knowledge.index.search(query, limit, step), repeatable=True)  # type: ignore[no-any-return]


def run_search(settings: Search, step: StepContext) -> Value:
    """Gives the passages that fit the query, best first: each has `source`, `text` and `score`.

    One from a PDF also has its `page`, and one under a heading has that as `heading`.
    """
    return search(str(settings.connection), step.render(settings.query), step.render(settings.limit), step)


SEARCH = StepKind(Search, run_search)
