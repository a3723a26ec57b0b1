"""What a random project reaches, and the person who looks at it to answer the run's questions."""

import json
import re
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

from tests.fakes.service import Reply, Service

_KEY = re.compile(r"\b[rsw]\d+(?:-\d+)*_")


class Outside(Service):
    """A query tells its request to `fail` so many times with 503, to `refuse`, or to work and `lose` the answer.

    A kill must not change what a run meets, so a failure that its journal has not kept is taken back.
    """

    def __init__(self):
        super().__init__()
        self._lock = threading.Lock()

    def begin(self, folder):
        self._folder = folder
        self._posts, self._idempotent_posts = [], set()
        self._known_failures = []
        # Those of this turn, as words that the run's log has if the run has learnt of them.
        self._failures, self._losses = [], {}
        self._untold, self._answers = set(), {}

    def begin_fork(self):
        """A fork numbers its questions as its parent did."""
        self._answers = {}

    def answer(self, hit):
        with self._lock:
            reply = Reply(_as_model(hit.json)) if hit.target == "/chat/completions" else self._as_service(hit)
        # A process that is forked must not inherit a connection.
        reply.headers["Connection"] = "close"
        return reply

    def _as_service(self, hit):
        address = urlsplit(hit.target)
        key, fate = address.path[1:], dict(parse_qsl(address.query))
        failed = sum(failure.startswith(key) for failure in self._known_failures + self._failures)
        if failed < int(fate.get("fail", 0)):
            self._failures.append(f"{key} is busy ({failed})")
            return Reply(self._failures[-1], 503)
        if "refuse" in fate:
            return Reply("refused", int(fate["refuse"]))
        if "page" in fate:
            return Reply([_short(key + fate["page"])] if int(fate["page"]) < 3 else [])
        if "idempotency-key" in hit.headers:
            self._idempotent_posts.add((key, hit.text, hit.headers["idempotency-key"]))
        elif hit.method == "POST":
            self._posts.append((key, hit.text))
        if "lose" in fate:
            self._losses[key] = f"{key} answered 504" if fate["lose"] == "504" else f"{key} failed"
            return Reply("", 504, drop=fate["lose"] != "504")
        return Reply(_value_of(key))

    def end_turn(self, read_log=None):
        """`read_log` is for a turn that was killed."""
        if read_log:
            self.settle()
        if read_log and (self._failures or self._losses):
            log = str(read_log())
            self._failures = [failure for failure in self._failures if failure in log]
            self._untold |= {key for key, words in self._losses.items() if words not in log}
        self._known_failures += self._failures
        self._failures, self._losses = [], {}

    def writes(self):
        """Each write that is unsafe to repeat, as its key and what it has sent."""
        file = self._folder / "writes.txt"
        lines = file.read_text().splitlines() if file.exists() else []
        with closing(sqlite3.connect(self._folder / "shop.db")) as database:
            rows = database.execute("select key, text from writes").fetchall()
        return sorted([*self._posts, *rows, *(tuple(line.split(" ", 1)) for line in lines)])

    def idempotent_writes(self):
        return sorted(self._idempotent_posts)

    def repeated(self, allowed=""):
        """A write whose key is in the text `allowed` may have been made twice."""
        twice = set(_KEY.findall(allowed))
        return [key for key, times in Counter(key for key, _ in self.writes()).items() if times > 1 + (key in twice)]

    def decide(self, question):
        """The arguments of `Store.reopen`. An answer that a kill has lost is given again."""
        if question["id"] not in self._answers:
            self._answers[question["id"]] = self._decide(question) | {"question": question["id"]}
        return self._answers[question["id"]]

    def _decide(self, question):
        text = question["question"]
        if question["kind"] == "approval":
            # That also says no to starting an operation which an earlier attempt has started.
            return {"answer": "approved" if text.startswith("Agree") else "rejected"}
        found = _KEY.search(text)
        assert found, f"this question does not tell which write it is about: {text}"
        key = found[0]
        if key in self._untold:
            # The undisturbed run has seen this write fail, so this one must too.
            self._untold.remove(key)
            return {"answer": "rejected"}
        if any(key == post[0] for post in (*self._posts, *self._idempotent_posts)):
            return {"answer": "already_done", "value": _value_of(key)}
        # No kill leaves a change of the store in doubt, so that question is about one that is known to be made.
        has_happened = not key.startswith("w") or key in dict(self.writes())
        return {"answer": "already_done" if has_happened else "approved"}


def _short(text):
    return sha256(text.encode()).hexdigest()[:4]


def _value_of(key):
    return {"id": _short(key)}


def _as_model(request):
    """Plays the script in the model's name, and answers with a digest of the tool results."""
    messages = request["messages"]
    # An id that a session already holds would be replaced, and so not tell its tool.
    number = len(messages)
    messages = messages[max(at for at, message in enumerate(messages) if message["role"] == "user") :]
    results = {}
    for message in messages:
        if message["role"] == "tool":
            result = "failed" if message["content"].startswith("Error") else message["content"]
            results.setdefault(message["tool_call_id"].partition("x")[0], []).append(result)
    for turn in request["model"].split("."):
        if due := [tool for tool in turn.split("+") if results.get(tool, ["failed"]) == ["failed"]]:
            calls = [
                {"id": f"{tool}x{number}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
                for tool in due
            ]
            message, ending = {"role": "assistant", "tool_calls": calls}, "tool_calls"
            break
    else:
        message, ending = {"role": "assistant", "content": _short(json.dumps(results))}, "stop"
    return {"choices": [{"message": message, "finish_reason": ending}]}
