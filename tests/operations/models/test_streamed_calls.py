import pytest

import engine
from tests.fakes.desk import Desk
from tests.fakes.providers import PROVIDERS, says


class Shown(engine.Observer):
    seen = ""

    def text(self, text):
        self.seen += text


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_call_written_as_text_is_not_shown_and_other_json_is(workspace, service, provider):
    with Desk(workspace, provider) as desk:
        desk.model.script(
            says('<think>Hm.</think>Wait.\n<tool_call>{"name": "ping"}</tool_call>'), says('{"name": "Ada"}')
        )
        assert desk.load("stream: true").run(observer=(shown := Shown())).result == '{"name": "Ada"}'
    assert shown.seen == 'Wait.\n{"name": "Ada"}'
