"""Random projects whose result and writes depend on nothing but the seed.

To add a kind of step, write a function that gives a list of steps, and mark it `@leaf` or `@block`. It keeps two rules:

- Each write carries `scope.key()`, which no other write of the run has, so the outside can tell a repeat.
- Whatever the steps learn goes into the trail with `scope.fold`, so it reaches the result or a later write.
"""

import random
from dataclasses import dataclass, field, replace
from itertools import count

import yaml

LEAVES, BLOCKS = {}, {}
FILES = {
    "tools.py": """\
from pathlib import Path


def note(line):
    with Path(__file__).with_name("writes.txt").open("a") as file:
        file.write(line)
    return "noted"
""",
    "notes.md": "Refunds take a week.",
}
_DEPTH = 3
_SHOP = "<TAG>endpoint:Shop</TAG>"
_RETRY = {"attempts": 3, "delay": 0.001}


def leaf(weight):
    return lambda generator: LEAVES.setdefault(generator, weight) and generator


def block(weight):
    return lambda generator: BLOCKS.setdefault(generator, weight) and generator


@dataclass
class Draft:
    chance: random.Random
    # How many more leaves may run, counting each pass of a loop.
    budget: int
    operations: dict = field(default_factory=dict)
    used: set = field(default_factory=set)
    numbers: count = field(default_factory=lambda: count(1))
    # How many steps may let a failure out.
    risks: int = 0


@dataclass(frozen=True)
class Scope:
    """A place in the project. `counters` are the globals that tell the passes of the loops around it apart."""

    draft: Draft
    trail: str = "trail"
    counters: tuple = ()
    passes: int = 1
    depth: int = 0
    is_retried: bool = False

    @property
    def chance(self):
        return self.draft.chance

    def maybe(self, probability=0.5):
        return self.chance.random() < probability

    def name(self, prefix):
        return f"{prefix}{next(self.draft.numbers)}"

    def key(self, prefix="w"):
        """As a template. The prefix is `w` for a write to the outside, `s` for one to the store and `r` otherwise."""
        return self.name(prefix) + "".join(f"-{{{{ {counter} }}}}" for counter in self.counters) + "_"

    def key_in_script(self, prefix="w"):
        return '"' + self.key(prefix).replace("{{ ", '" + $').replace(" }}", ' + "') + '"'

    def content(self):
        """What a write sends. One that has the trail in it changes from one attempt to the next."""
        return f"{{{{ {self.trail}[-12:] }}}}" if self.maybe() else "fixed"

    def fold(self, expression):
        return {"script": f'${self.trail} += " " + {expression}'}

    def steps(self, **changes):
        inner, steps = replace(self, depth=self.depth + 1, **changes), []
        for _ in range(self.chance.randint(1, 3) + (self.depth == 0)):
            if steps and self.draft.budget <= 0:
                break
            nests = inner.depth <= _DEPTH and self.draft.budget > inner.passes and self.maybe(0.7 - 0.12 * inner.depth)
            weights = BLOCKS if nests else LEAVES
            (generator,) = self.chance.choices(list(weights), list(weights.values()))
            self.draft.budget -= 0 if nests else inner.passes
            self.draft.used.add(generator)
            steps += generator(inner)
        return steps

    def looping(self, counter, passes):
        return replace(self, counters=(*self.counters, counter), passes=self.passes * passes)

    def branch_steps(self, shares_trail):
        """Their value is their trail. Branches that share it have to run in turn, and the others can run at once."""
        if shares_trail:
            return [*self.steps(), {"script": f"Right(${self.trail}, 8)"}]
        own = self.name("trail")
        return [{"set": {own: "."}}, *self.steps(trail=own), {"script": f"${own}"}]

    def operation(self, steps, **settings):
        name = self.name("op")
        self.draft.operations[name] = {"steps": steps, **settings}
        return name

    def retried(self):
        """The options of a block, and the scope inside it."""
        return ({"retry": _RETRY}, replace(self, is_retried=True)) if self.maybe(0.4) else ({}, self)


def http(method, path, **settings):
    return {"http": {"connection": "Api", "method": method, "path": path, **settings}}


def answered(scope, step):
    """The step, and one that folds its value, which it takes from `save` or from `Source`."""
    if scope.maybe():
        return [step, scope.fold('Source["id"]')]
    saved = scope.name("answer")
    return [step | {"save": saved}, scope.fold(f'${saved}["id"]')]


def flaky(scope, step):
    """The step fails once or twice. Its own `retry`, one around it, a handler or a resume gets past that."""
    step["http"]["query"] = {"fail": scope.chance.choice((1, 1, 2))}
    if not scope.is_retried and scope.maybe(0.7):
        return step | {"retry": _RETRY}
    scope.draft.risks += 1
    return step


@leaf(2)
def read(scope):
    step = http("GET", f"/{scope.key('r')}")
    return answered(scope, flaky(scope, step) if scope.maybe(0.3) else step)


@leaf(1)
def read_pages(scope):
    step = http("GET", f"/{scope.key('r')}", paginate={"page": "page"})
    return [flaky(scope, step) if scope.maybe() else step, scope.fold("String(Source)")]


@leaf(6)
def post(scope):
    step = http("POST", f"/{scope.key()}", json={"text": scope.content()})
    step |= {"idempotent": True} if scope.maybe(0.2) else {}
    return answered(scope, flaky(scope, step) if scope.maybe(0.6 if scope.is_retried else 0.25) else step)


@leaf(1)
def post_whose_answer_is_lost(scope):
    step = http("POST", f"/{scope.key()}", query={"lose": scope.chance.choice(("504", "connection"))}, body="fixed")
    step |= {"retry": _RETRY} if scope.maybe() else {}
    if scope.maybe():
        return [step | {"on_error": [scope.fold('"lost"')]}]
    scope.draft.risks += 1
    return answered(scope, step)


@leaf(1)
def post_with_the_time(scope):
    now = scope.name("now")
    step = http("POST", f"/{scope.key()}", query={"at": f"{{{{ {now} }}}}"}, body="fixed")
    return [{"script": f"${now} = String(Now_())"}, *answered(scope, step)]


@leaf(2)
def draw(scope):
    return [scope.fold(scope.chance.choice(("Random(1, 9999)", "RandomString(4)", "Left(GUID(), 4)")))]


@leaf(0.7)
def javascript(scope):
    return [{"javascript": f'${scope.trail} += " " + Math.floor(Math.random() * 9999)'}]


@leaf(1)
def log(scope):
    return [{"log": f"note {scope.key('r')} {scope.content()}"}]


@leaf(1)
def approval(scope):
    question = {"question": f"{scope.chance.choice(('Agree', 'Agree', 'Refuse'))} to {scope.key('r')}?"}
    # A second attempt asks again, and its notice is then a write of its own.
    if scope.maybe(0.3) and not scope.is_retried:
        question["notify"] = scope.operation([http("POST", f"/{scope.key()}", body="{{ approval.question }}")])
    return [{"approval": question, "on_error": [scope.fold('"refused"')]}]


@leaf(1.5)
def state(scope):
    key, value = scope.key("s"), scope.name("value")
    get = {"state": {"get": key, "default": 0}, "save": value}
    return [get, {"state": {"set": key, "value": f"{{{{ {value} + 1 }}}}"}}, get, scope.fold(f"${value}")]


@leaf(0.5)
def search(scope):
    return [{"search": {"connection": "Notes", "query": "refunds"}}, scope.fold('Source[0]["text"]')]


@leaf(1)
def count_up(scope):
    return [{"state": {"add": scope.key("s"), "value": 2}}, scope.fold("Source")]


@leaf(1)
def timer_and_event(scope):
    event = {"event": "ready", "key": scope.key("s")}
    return [{"emit": event | {"data": {"id": "sent"}}}, {"wait": 0.002}, *answered(scope, {"wait": event})]


@leaf(0.5)
def cache(scope):
    key = scope.key_in_script("s")
    return [{"script": f"WriteCache({key}, RandomString(4))"}, scope.fold(f"ReadCache({key})")]


@leaf(1)
def sql(scope):
    parameters, rows = {"key": scope.key(), "text": scope.content()}, scope.name("rows")
    query = "select text from writes where key = :key"
    select = {"connection": "Shop", "query": query, "params": {"key": parameters["key"]}}
    return [
        {"sql": {"connection": "Shop", "query": "insert into writes values (:key, :text)", "params": parameters}},
        {"sql": select, "idempotent": True, "save": rows},
        scope.fold(f"Length(${rows})"),
    ]


@leaf(0.5)
def sql_in_a_script(scope):
    insert = f"""DBExecute("{_SHOP}", "insert into writes values ('" + {scope.key_in_script()} + "', 'fixed')")"""
    return [{"script": insert}]


@leaf(0.5)
def transaction(scope):
    rows = (f"""insert into writes values ('" + {scope.key_in_script()} + "', 'fixed')""" for _ in range(2))
    inserts = "".join(f'DBExecute("{_SHOP}", "{row}"); ' for row in rows)
    switch = "$jitterbit.scripting.db.transaction"
    return [{"script": f'{switch} = true; {inserts}DBCloseConnection("{_SHOP}"); {switch} = false'}]


@leaf(1)
def append_to_a_file(scope):
    return [{"file": {"append": "writes.txt", "content": f"{scope.key()} {scope.content()}\n"}}]


@leaf(0.5)
def replace_a_file(scope):
    path = f"out/{scope.key('r')}.json"
    return [{"file": {"write": path, "content": {"id": "kept"}}}, *answered(scope, {"file": path})]


@leaf(0.7)
def pass_a_file_on(scope):
    built, path = scope.name("built"), f"out/{scope.key('r')}"
    return [
        {"file": {"build": "a.csv.gz", "content": [{"id": scope.content()}]}, "save": built},
        {"file": {"write": f"{path}.new", "content": f"{{{{ {built} }}}}"}},
        {"file": {"move": f"{path}.new", "to": f"{path}.csv.gz", "overwrite": True}},
        {"file": {"read": f"{path}.csv.gz"}},
        scope.fold('Source[0]["id"]'),
    ]


@leaf(0.7)
def reject_an_item(scope):
    item, bad = scope.name("item"), scope.name("bad")
    step = http("POST", f"/{scope.looping(item, 2).key()}", query={"refuse": f"{{{{ 422 if {item} else none }}}}"})
    loop = {"items": [0, 1], "as": item, "rejects": bad, "collect": False, "steps": [step]}
    return [{"for_each": loop}, scope.fold(f'${bad}[0]["number"]')]


@leaf(0.7)
def python(scope):
    return [{"python": {"function": "tools.py:note", "with": {"line": f"{scope.key()} {scope.content()}\n"}}}]


@leaf(0.5)
def time_out(scope):
    step = {"script": "While(true, 0)"} if scope.maybe() else {"script": "Sleep(60)"}
    return [step | {"timeout": 0.003, "on_error": [scope.fold('"late"')]}]


@leaf(0.6)
def javascript_time_out(scope):
    """Only the script's own limit is sure to come after its draw."""
    start = scope.chance.choice(("Math.random()", "Date.now(); Math.random()", "Math.random(); Date.now()", None))
    step = {"javascript": f"{start}; for (;;);"} if start else {"javascript": "for (;;);", "timeout": 0.003}
    return [step | {"on_error": [scope.fold('"late"')]}, *draw(scope)]


@leaf(0.8)
def pattern_time_out(scope):
    match = f'RegExMatch("{"a" * 80}!", "(a|aa)+")'
    if scope.maybe():
        return [scope.fold(f'Eval({match}, "late")'), *draw(scope)]
    options = {"timeout": 0.002} if scope.maybe() else {}
    return [{"script": match, "on_error": [scope.fold('"late"')], **options}, *draw(scope)]


@block(3)
def for_each(scope):
    item, items, values = scope.name("item"), scope.chance.randint(2, 3), scope.name("values")
    options, inner = scope.retried()
    at_once, risks = scope.maybe(0.6), scope.draft.risks
    steps = inner.looping(item, items).branch_steps(shares_trail=scope.maybe(0.3 if at_once else 0.8))
    # How many items start before a failure stops the rest is a matter of timing, unless all start at once.
    concurrency = 1 if not at_once else items if scope.draft.risks > risks else 2
    loop = {"items": list(range(items)), "as": item, "concurrency": concurrency, "steps": steps}
    return [{"for_each": loop, "save": values, **options}, scope.fold(f"JSONStringify(${values})")]


@block(1)
def while_step(scope):
    counter, (options, inner) = scope.name("pass"), scope.retried()
    steps = [*inner.looping(counter, 2).steps(), {"script": f"${counter}++"}]
    return [{"set": {counter: 0}}, {"while": {"condition": f"${counter} < 2", "steps": steps}, **options}]


@block(1)
def while_in_a_script(scope):
    counter, (options, inner) = scope.name("pass"), scope.retried()
    called = scope.operation(inner.looping(counter, 2).steps())
    call = f'If(!RunOperation("<TAG>operation:{called}</TAG>"), RaiseError(GetLastError()))'
    return [{"script": f"${counter} = 0; While(${counter} < 2, {call}; ${counter}++)", **options}]


@block(1)
def case(scope):
    return [{"case": [{"when": "Random(0, 1) == 1", "steps": scope.steps()}, {"steps": scope.steps()}]}]


@block(1.5)
def chain(scope):
    options, inner = scope.retried()
    steps = inner.steps()
    following = {action: scope.operation(inner.steps()) for action in ("on_success", "on_failure") if scope.maybe(0.4)}
    return [{"run": scope.operation(steps, **following), **options}]


@block(1.5)
def on_error(scope):
    steps = scope.steps() + ([http("POST", f"/{scope.key()}", query={"refuse": 422})] if scope.maybe() else [])
    return [{"run": scope.operation(steps), "on_error": [scope.fold('"handled"'), *scope.steps()]}]


@block(1)
def one_at_a_time(scope):
    return [{"run": scope.operation(scope.steps(), concurrency={"key": scope.key("s")})}]


@block(1)
def undone(scope):
    """Not inside a retry, whose next attempt would rightly send the undone write again."""
    if scope.is_retried:
        return post(scope)
    step = http("POST", f"/{scope.key()}", body="fixed") | {"undo": [http("POST", f"/{scope.key()}", body="fixed")]}
    failing = scope.operation([step, {"script": 'RaiseError("no")'}])
    return [{"run": failing, "on_error": [scope.fold('"undone"')]}]


@block(1)
def asynchronous_call(scope):
    called = scope.operation([*scope.steps(), http("POST", f"/{scope.key()}", body=f"{{{{ {scope.trail} }}}}")])
    if scope.maybe():
        return [{"run": {"operation": called, "wait": False}}]
    return [{"script": f'RunOperation("<TAG>operation:{called}</TAG>", false)'}]


@block(1.5)
def agent(scope):
    """The model's name is its script: `a+b.c` calls a and b in one turn, and then c. It calls a failed tool again."""
    shares_trail, answer = scope.maybe(0.3), scope.name("answer")
    inner = replace(scope, is_retried=True)
    turns = [
        [scope.operation(inner.branch_steps(shares_trail), description="A tool.") for _ in range(size)]
        for size in scope.chance.choice(((1,), (2,), (2,), (1, 1), (2, 1)))
    ]
    settings = {
        "connection": "Model",
        "model": ".".join(map("+".join, turns)),
        "prompt": scope.key("s"),
        "tools": [tool for turn in turns for tool in turn],
    }
    settings |= {"session": settings["prompt"]} if scope.maybe(0.3) else {}
    return [{"agent": settings, "save": answer}, scope.fold(f"${answer}")]


def generate(seed):
    """Gives the text of the project, and the generators that it has used."""
    chance = random.Random(seed)
    draft = Draft(chance, budget=chance.randint(4, 12))
    main = {"steps": Scope(draft).steps(), "result": "{{ trail }}"}
    project = {
        "name": f"random-{seed}",
        "variables": {"service": {"env": "SERVICE_URL"}, "apiKey": {"env": "SERVICE_KEY", "secret": True}},
        "globals": {"trail": "."},
        "limits": {"loop_passes": 10**9, "javascript_seconds": 0.05, "regex_seconds": 0.004},
        "connections": {
            "Notes": {"type": "knowledge", "files": "notes.md"},
            "Api": {"type": "http", "base_url": "{{ service }}", "auth": {"bearer": "{{ apiKey }}"}},
            "Model": {"type": "openai", "base_url": "{{ service }}", "api_key": "{{ apiKey }}"},
            "Shop": {"type": "sql", "url": "sqlite:///shop.db"},
        },
        "operations": {"Main": main, **draft.operations},
    }
    return yaml.dump(project, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=1000), draft.used


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):
    def ignore_aliases(self, data):
        return True
