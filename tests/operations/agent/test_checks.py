import pytest

EXTRA = "LookUp: {description: Another., entry: true, steps: []}\nBare: {entry: true, steps: []}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "tools", "words"),
    [
        ("", "[Pong]", 'error: unknown operation "Pong"; did you mean "Ping"?'),
        ("", "[Look Up, LookUp]", 'error: the operation "Look Up" and the operation "LookUp" would both be'),
        ("", "[Bare]", 'warning: the tool "Bare" has no "description"'),
        ("", "\"{{ ['Bare'] }}\"", 'warning: the tool "Bare" has no "description"'),
        ("", "[{operation: Look Up, with: {kye: 1}}]", 'error: the operation "Look Up" has no input "kye"'),
        ("", "[{operation: Ping, finale: true}]", 'error: unknown key "finale"; did you mean "final"?'),
        ("", "[{operation: Ping, name: a b}]", 'error: "name" should be up to 64 letters'),
        ("", "[{mcp: Api}]", 'error: the connection "Api" has the type http'),
        ("", "Ping", 'error: "tools" should be a list'),
        ("tool_choice: pong", "[Ping]", 'error: "tool_choice" is "pong"'),
        ("fallback: {}", "[]", 'error: "fallback" needs'),
        ("fallback: {connection: Api}", "[]", 'error: the connection "Api" has the type http'),
        ("output: {type: objet}", "[]", 'did you mean "object"'),
        ("max_iterations: -1", "[]", 'error: "max_iterations" should be'),
        ("temperature: 0", "[]", 'error: unknown key "temperature"'),
    ],
)
def test_mistakes_are_found_with_their_line(desk, workspace, settings, tools, words):
    found = workspace.problems(desk.text(settings, tools, EXTRA))
    [problem] = [problem for problem in found if "nothing reaches" not in problem]
    assert words in problem and problem.startswith("project.yaml:12:")


def test_the_globals_that_the_step_sets_are_known(desk, workspace):
    reader = "Reader: {entry: true, steps: [log: '{{ usage.input_tokens }} {{ InAndOut }} {{ function_name }}']}"
    assert workspace.problems(desk.text(operations=reader)) == []


@pytest.mark.parametrize("tools", ["[Ping, {operation: Charge}]", "\"{{ ['Ping'] if role == 'x' else ['Charge'] }}\""])
def test_tools_are_edges_of_the_graph(desk, tools):
    edges = desk.load(tools=tools).graph()["edges"]
    assert {(edge["from"], edge["to"], edge["kind"]) for edge in edges} == {
        ("Ask", "Ping", "tool"),
        ("Ask", "Charge", "tool"),
    }
