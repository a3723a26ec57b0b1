"""How a list of tools reads in a project test."""

import pytest

from operations.mcp.tools import LISTING


def test_a_list_of_tools_is_short_to_write():
    tools = LISTING.from_answer({}, ["a", {"name": "b", "read_only": True}])
    assert tools[0] == {"name": "a", "description": "", "schema": {"type": "object"}, "read_only": False}
    assert LISTING.to_answer({}, tools) == [{"name": "a"}, {"name": "b", "read_only": True}]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("a", "should be a list"), ([{"name": "a", "shema": {}}], 'did you mean "schema"'), ([{}], '"name"')],
)
def test_a_wrong_list_is_explained(answer, expected):
    with pytest.raises(ValueError, match=expected):
        LISTING.from_answer({}, answer)
