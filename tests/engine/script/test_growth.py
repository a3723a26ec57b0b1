"""Ten times the data costs about ten times the work, and what would fill the memory is refused."""

import copy
import difflib
import json
import tracemalloc
from decimal import Decimal
from random import Random

import pytest

from engine import spelling
from engine.errors import ScriptError, suggest
from engine.limits import MEBIBYTE, Limits
from engine.script import access, members, sharing
from engine.script import globals as globals_module
from engine.script.functions import arrays, strings, xml
from engine.script.functions import json as json_functions
from engine.script.javascript import conversion, proxies
from tests.engine.script.hosts import FakeHost, compiled, host_with, run


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(1) or real(*arguments))
    return calls


@pytest.fixture
def copied(monkeypatch):
    """The length of each list or dictionary that is copied for a change."""
    lengths = []

    def own(owner, key):
        before = id(owner[key])
        if id(value := sharing.own(owner, key)) != before:
            lengths.append(len(value))
        return value

    for module in (globals_module, members, access, proxies):
        monkeypatch.setattr(module, "own", own)
    return lengths


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "a[60000000] = 1",
        "a[i * 100000] = 1",
        "a[i][1000000] = 1",
        'd["k" + i][1000000] = 1',
        "a[i] = big + i",
        'a[i]["text"] = big',
        "Set($a, {big}, -1)",
        "AddToDict(d, i, big)",
        "d[big + i] = 1",
        "d[i] += big",
        'Set("d.k" + i, big)',
    ],
)
def test_filling_by_index_is_refused_before_memory_grows(body):
    text = f'a = {{}}; d = Dict(); $d = Dict(); big = LPad("", 1000000); i = 0; While(i < 500, {body}; i++)'
    tracemalloc.start()
    try:
        with pytest.raises(ScriptError, match=r"limits\.value_size"):
            run(text)
        assert tracemalloc.get_traced_memory()[1] < 100 * MEBIBYTE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "body",
    [
        'a[0] = LPad("", 6000)',
        'a = {}; a[0] = LPad("", 6000)',
        'AddToDict(d, i, LPad("", 6000)); RemoveKey(d, i)',
        'd["log"] += "0123456789"',
        '$d.text = LPad("", 6000)',
    ],
)
def test_what_was_replaced_or_removed_does_not_count(body):
    text = f"a = {{}}; d = Dict(); $d = Dict(); i = 0; While(i < 500, {body}; i++); i"
    assert run(text, host_with(limits=Limits(value_size=10_000))) == 500


def test_a_refused_change_leaves_the_variable_whole():
    text = """d = Dict(); d["a"] = LPad("", 400); d["b"] = "b";
        Eval(While(true, d["b"] += LPad("", 300)), 0); Length(d["b"])"""
    assert run(text, host_with(limits=Limits(value_size=1000))) == 301


def test_json_documents_are_parsed_once_between_their_items(monkeypatch):
    parses = calls_of(monkeypatch, json_functions, "from_json")
    writes = calls_of(monkeypatch, json_functions, "to_json")
    documents = [json.dumps({"items": [{"id": n, "of": name} for n in range(200)]}) for name in "abc"]
    text = """item = GetJSONString(_1, "/items/" + _4); other = GetJSONString(GetJSONString(_2, "/items"), "/" + _4);
        GetJSONString(item, "/id") + GetJSONString(item, "/of") + GetJSONString(other, "/of")
        + JSONParser(_3)["items"][_4]["of"]"""
    host = host_with()
    assert [run(text, host, [*documents, n]) for n in range(200)] == [f"{n}abc" for n in range(200)]
    assert (len(parses), len(writes)) == (4 + 2 * 200, 1 + 3 * 200)


def test_xml_documents_are_parsed_once_between_their_items(monkeypatch):
    parses = calls_of(monkeypatch, xml, "_parse")
    documents = ["<r>" + "".join(f"<i><n>{name}{n}</n></i>" for n in range(50)) + "</r>" for name in "ab"]
    text = """i = 1; While(i <= 50, item = SelectSingleNode(_1, "/r/i[" + i + "]");
        last = SelectSingleNode(item, "n/text()") + SelectNodes(_2, "/r/i[" + i + "]/n/text()")[0]; i++); last"""
    assert (run(text, arguments=documents), len(parses)) == ("a49b49", 2 + 50)


def test_a_kept_parse_is_not_changed_by_its_reader(monkeypatch):
    splits = calls_of(monkeypatch, strings, "_pieces")
    text = 'a = JSONParser(_1); a[0][0] = 7; b = Split(_1, ","); b[0] = 7; {JSONParser(_1)[0][0], Split(_1, ",")[0]}'
    assert (run(text, arguments=[json.dumps([[1]] * 500)]), len(splits)) == ([1, "[[1]"], 1)


def test_an_unchanged_array_is_counted_once(monkeypatch):
    counts = calls_of(monkeypatch, arrays, "_count")
    text = """a = _1; d = _2; i = 0; While(i < Count(a), last = GetKeys(d)[i] + Sum(a); i++);
        a[200] = 500; RemoveKey(d, "k0"); {last, Count(a), Sum(a), Max(a), Min(a), GetKeys(d)[0]}"""
    result = run(text, arguments=[[1] * 200, {f"k{n}": n for n in range(200)}])
    assert (result, len(counts)) == (["k99200", 201, 700, 500, 1, "k1"], 2)


def test_an_array_that_is_put_back_is_weighed_by_its_new_end(monkeypatch):
    weighed, real = [], access.stored_weight
    monkeypatch.setattr(access, "stored_weight", lambda part, *rest: weighed.append(len(part)) or real(part, *rest))
    text = 'd = Dict(); i = 0; While(i < 500, a = d["k"]; a[i] = i; d["k"] = a; i++); Length(d["k"])'
    assert (run(text), sum(weighed) < 2000) == (500, True)


def test_a_text_that_is_gone_takes_its_parse_along():
    host = host_with()
    run('i = 0; While(i < 20, GetJSONString(LPad("[" + i + "]", 5000), "/0"); i++)', host)
    assert sum(map(len, host.globals.documents._by_size.values())) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        """{script: 'RunScript("<TAG>script:Read</TAG>", $rows); $rows[Length($rows)] = {$item}'}""",
        """{script: 'RunScript("<TAG>script:Read</TAG>", $byId); $byId[$item] = 1; $rows[$item] = 1'}""",
        """{script: 'FindValue(0, $rows, $rows); Set($rows, 1, -1)'}""",
        """{script: '$byId["all"] = IfNull($byId["one"], 1); $byId.last = 1; $rows[$item][0] = 1'}""",
        """{log: "{{ rows | length }}"}, {script: '$rows[$item] = 1'}""",
        """{run: {operation: Look, with: {list: "{{ rows }}"}}}, {script: '$rows[$item] = 1'}""",
        """{javascript: '$rows.push({id: $item}); $byId["k" + $item] = $rows.length'}""",
    ],
)
def test_what_was_only_read_is_not_copied_for_the_next_change(workspace, copied, steps):
    result = workspace.run(f"""
        scripts:
          Read: ArgumentList(list); Length(list)
        operations:
          Main:
            steps:
              - script: $rows = {{}}; $byId = Dict()
              - for_each: {{items: "{{{{ range(130) | list }}}}", as: item, steps: [{steps}]}}
            result: "{{{{ rows | length }}}}"
          Look: {{inputs: {{list: {{type: array}}}}, steps: [script: Length($list)]}}
    """)
    assert result.result == 130
    assert sum(copied) < 300


@pytest.mark.parametrize("seed", range(30))
def test_values_never_alias(seed):
    """Random statements, beside a model that copies everything."""
    random, names = Random(seed), ["a", "b", "$c", "$d"]
    model = {name: [[0], {"k": [1]}] for name in names}
    lines = [f"""{name} = JSONParser('[[0], {{"k": [1]}}]')""" for name in names]

    def place():
        text = key = random.choice(names)
        owner = model
        while owner[key] and isinstance(owner[key], list | dict) and random.random() < 0.6:
            owner = owner[key]
            key = random.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
            text += f"[{json.dumps(key)}]"
        return text, owner, key

    for number in range(2, 40):
        (target, owner, key), (source, other, other_key) = place(), place()
        value = copy.deepcopy(other[other_key])
        forms = [(source, value), (f"{{{source}, {source}}}", [value, copy.deepcopy(value)]), (str(number), number)]
        forms += [(f'RunScript("<TAG>script:A</TAG>", {source})', [value, 9])]
        source, value = random.choice(forms)
        if len(str(value)) > 300:
            continue
        if isinstance(owner[key], list) and random.random() < 0.5:
            lines.append(f"Set({target}, {source}, -1)")
            owner[key].append(value)
        elif isinstance(owner[key], dict) and random.random() < 0.5:
            lines.append(f'RemoveKey({target}, "k")')
            owner[key].pop("k", None)
        else:
            lines.append(f"{target} = {source}")
            owner[key] = value
    host = host_with(run_script=lambda name, arguments: run("x = {_1}; y = x; x[1] = 9; y[0] = 8; x", host, arguments))
    assert run("; ".join(lines) + "; {a, b, $c, $d}", host) == list(model.values())


def lent_values():
    rows = [{"id": n, "price": Decimal("1.50")} for n in range(120)]
    return {"rows": rows, "byId": {str(2 * n): [n] for n in range(120)}, "data": {"n": 1, "items": list(range(120))}}


def lent_and_copied(monkeypatch, text, **given):
    """The result and the globals, when large values are lent and when they are not."""
    script = compiled(text)

    def outcome():
        host = FakeHost(**given)
        return repr([script.run(host), {name: host.globals.get(name) for name in sorted(host.globals.names())}])

    lent = outcome()
    monkeypatch.setattr(proxies, "_LARGE", 10_000)
    return lent, outcome()


@pytest.mark.parametrize(
    "text",
    [
        "$rows.push({id: $rows.length})",
        "$rows[$rows.length] = $rows[3].id; $rows[3].id++",
        "var rows = Jitterbit.GetVar('$rows') || []; rows.push(1); Jitterbit.SetVar('$rows', rows)",
        "if (!$byId.hasOwnProperty('new') && !('x' in $byId)) $byId['new'] = []; $byId[4].push(1)",
        "$data.items.push($data.n++, $data.items.at(-1))",
        "var items = Jitterbit.GetVar('$data.items'); items.push(1); Jitterbit.SetVar('$data.items', items)",
        "SetScriptResult(_1[_1.length - 1].id + _1.slice(-2).length)",
    ],
)
def test_javascript_fetches_only_what_it_looks_at(monkeypatch, copied, text):
    shown = calls_of(monkeypatch, conversion.Converter, "_plain")
    compiled(text).run(FakeHost(**lent_values()), [lent_values()["rows"]])
    assert len(shown) < 15
    assert max(copied, default=0) < 5


STATEMENTS = """$rows.push({id: N}); $rows[N] = N; $rows[$rows.length + 2] = 1; $rows.pop(); $rows.length = 110;
    ($rows[N] || {}).id = 7; $rows.reverse(); $rows = $rows; $other = $rows; $rows.push($rows[N], undefined);
    $byId[N] = [N]; $byId.kN = $rows[N]; delete $byId[N]; ($byId[N] || []).push(1); $byId.x = undefined;
    $byId.constructor = N; $data.items.push(N); $data.items[N]++; $data.copy = $data.items; $data.n = new Date(0);
    $data.items.sort((a, b) => b - a); $data.items = [N]; Jitterbit.SetVar("data.n", N); $rows.push($data.items);
    seen.push(Array.isArray($rows), $rows === $rows, N in $rows, $rows[N], $rows.length, $byId[N], $byId.none);
    seen.push(Object.keys($byId).join(), JSON.stringify($data), [0].concat($rows).length, [...$data.items]);
    for (var i = 0; i < 50; i++) seen.push($data.items[i])"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_javascript_cannot_tell_a_lent_value_from_a_copy(monkeypatch, seed):
    random = Random(seed)
    choices = STATEMENTS.replace("; i", "\0").split(";")
    lines = [random.choice(choices).replace("\0", "; i") for _ in range(random.randint(1, 7))]
    lines = [
        line.replace("JSON", "\1").replace("N", str(random.randrange(130))).replace("\1", "JSON") for line in lines
    ]
    script = compiled("var seen = [];" + ";".join(lines) + "; SetScriptResult(seen)")

    def outcome():
        given = lent_values()
        host = FakeHost(**given)
        result = script.run(host)
        assert given == lent_values()
        # A decimal that was moved may come back as an equal float.
        return json.dumps([result, {name: host.globals.get(name) for name in [*given, "other"]}], default=float)

    lent = outcome()
    monkeypatch.setattr(proxies, "_LARGE", 10_000)
    assert lent == outcome()


@pytest.mark.parametrize(
    "text",
    [
        "$json = JSON.stringify({of: $exact}, ['of'], 1)",
        "$calls = 0; $json = JSON.stringify($exact, (key, value) => ($calls++, value))",
        "$tenths.k1 = $tenths.k1; $moved = {k2: $tenths.k2}; $mine = 0.1",
        "$seen = []; for (var k in $tenths) { delete $tenths.k5; $seen.push(k) }",
        "for (var i in $rows) if ($rows[i].id % 10 == 0) $rows.splice(i, 1)",
        "$seen = 0; for (var i in $rows) { $rows.length = 100; $seen++ }",
        "Object.prototype.json = Object.prototype.get = function () {}; $rows.push(1); $n = $data.items.join()",
        "$byId.z = 1; $byId[5] = 1; $byId[999] = 1; $byId[3] = 1; $byId.a = 1; $byId['07'] = 1; $tenths[1] = 1",
        "$byId[999] = 1; $byId[500] = 1",
        "var a = Jitterbit.GetVar('data.items'); a.push(1); Jitterbit.SetVar('data.items', a)",
        "Jitterbit.GetVar('DATA.Items').push(1); Jitterbit.SetVar('data.copy', $data.items); $data.items.push(2)",
        "$data = 1; Jitterbit.GetVar('data.items').push(1)",
        "$byId[500] = 1; $byId[999] = 1; $byId.a = 1",
        "$groups[0].push(1); $groups[1].push(2); $groups.push($groups[0].length)",
    ],
)
def test_a_lent_value_keeps_digits_order_and_removals(monkeypatch, text):
    exact = [Decimal("2345678901.1234567891")] * 120
    tenths = {f"k{n}": Decimal("0.10000000000000001") for n in range(120)}
    lent, copied = lent_and_copied(
        monkeypatch, text, exact=exact, tenths=tenths, groups=[[0] * 120, [0]], **lent_values()
    )
    assert lent == copied


@pytest.mark.parametrize("count", [1, 120])
@pytest.mark.parametrize("replacer", ["null", "['sum', 'id']", "(key, value) => value"])
def test_stringify_keeps_every_digit(count, replacer):
    host = FakeHost(rows=[{"sum": Decimal("2345678901.1234567891"), "id": 2**63 + 1}] * count)
    written = compiled(f"SetScriptResult(JSON.stringify($rows, {replacer}))").run(host)
    assert written == "[" + ",".join(['{"sum":2345678901.1234567891,"id":9223372036854775809}'] * count) + "]"


def test_javascript_fetches_little_of_a_long_list_in_a_short_one(monkeypatch):
    shown, host = calls_of(monkeypatch, conversion.Converter, "_plain"), FakeHost(pages=[{"rows": [0] * 120}])
    compiled("$pages[0].rows.push(1)").run(host)
    assert (host.globals.get("pages"), shown) == ([{"rows": [0] * 120 + [1]}], [])


@pytest.mark.parametrize(("count", "most"), [(300, 10_000), (5000, 0)])
def test_javascript_that_adds_many_ids_orders_them_once(monkeypatch, count, most):
    ranked, host = calls_of(monkeypatch, proxies, "_rank"), FakeHost(seen={str(2 * n): 0 for n in range(5000)})
    compiled(f"for (var i = 0; i < {count}; i++) $seen[i * 7919 % 5000 * 2 + 1] = 1").run(host)
    ids = list(map(int, host.globals.get("seen")))
    assert (len(ids), ids == sorted(ids), len(ranked) <= most) == (5000 + count, True, True)


def test_edits_are_to_the_value_that_was_lent(workspace):
    result = workspace.run("""
        connections:
          Shop: {type: sql, url: "sqlite://"}
        operations:
          Main:
            steps:
              - javascript: '$data = {items: Array(120).fill(0)}'
              - javascript: |
                  var items = $data.items;
                  Jitterbit.DbExecute("<TAG>endpoint:Shop</TAG>", "select 7", "$data.items");
                  items.push(1);
            result: "{{ data['items'] }}"
    """)
    assert (result.error, result.result) == (None, [0] * 120 + [1])


def test_javascript_that_pushes_large_texts_is_refused():
    host, script = FakeHost(rows=[0] * 100), compiled("$rows.push('x'.repeat(3000))", value_size=10_000)
    with pytest.raises(ScriptError, match=r"cannot store \$rows.*limits\.value_size"):
        for _ in range(10):
            script.run(host)


def names_and_slips(count):
    random = Random(count)
    words = "get put sync load send order invoice customer report daily batch item stock price mail user".split()  # noqa: SIM905
    names = sorted({" ".join(random.sample(words, 3)) + random.choice(["", f" {n}"]) for n in range(count)})
    slips = []
    for name in names:
        for _ in range(random.randint(1, 2)):
            at = random.randrange(len(name) - 1)
            name = name[:at] + random.choice(["", "x", name[at + 1] + name[at]]) + name[at + 1 :]
        slips.append(name)
    return names, slips


def test_a_misspelt_name_is_compared_with_few(monkeypatch):
    comparisons = calls_of(monkeypatch, difflib.SequenceMatcher, "set_seq1")
    indexes = calls_of(monkeypatch, spelling, "Names")
    names, slips = names_and_slips(1000)
    assert all("did you mean" in suggest(slip, names) for slip in slips[::10])
    assert (len(indexes), len(comparisons) < 20 * 100) == (1, True)


def test_suggestions_among_many_are_as_close_as_when_all_are_compared():
    names, slips = names_and_slips(300)
    for slip in slips[::5]:
        found = (suggest(slip, names).split('"')[1], difflib.get_close_matches(slip, names, 1)[0])
        assert len({difflib.SequenceMatcher(None, name, slip).ratio() for name in found}) == 1
