import pytest

from operations.mcp.results import value_of


@pytest.mark.parametrize(
    ("data", "texts", "value"),
    [
        ({"n": 1}, ['{\n  "n": 1\n}'], {"n": 1}),
        ({"result": 1}, ['{"result": 1}'], {"result": 1}),
        ({"result": True}, ["true"], True),
        ({"result": [{"n": 1}, {"n": 2}]}, ['{"n": 1}', '{"n": 2}'], [{"n": 1}, {"n": 2}]),
        ({"content": "Dear Ada"}, ["Dear Ada"], {"content": "Dear Ada"}),
        ({"result": 5}, ["5", "Of 15."], "5\nOf 15."),
        ({"n": 1}, ['Found: {"n": 1}. There is more.'], 'Found: {"n": 1}. There is more.'),
        ({"ids": [1, 2], "more": False}, ["[1, 2]"], {"ids": [1, 2], "more": False}),
        ({"rows": [{"n": 1}, {"n": 2}]}, ['{"n": 1}', '{"n": 2}', "Of 9."], '{"rows":[{"n":1},{"n":2}]}\nOf 9.'),
        ({"order": {"n": 1}}, ['{"n": 1}'], {"order": {"n": 1}}),
        ({"result": "Dear Ada"}, ["Dear Ada\n"], "Dear Ada"),
        ({}, ["Sent."], "Sent."),
    ],
)
def test_all_is_said_and_nothing_twice(data, texts, value):
    content = [{"type": "text", "text": text} for text in texts]
    assert value_of({"content": content, "structured_content": data, "is_error": False}, None) == value
