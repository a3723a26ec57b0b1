"""When an error that the project raises stands for a failure that it caught, for `resume` and for `retry`."""

import pytest

from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply
from tests.harness import API

SHIP = """script: '$shipped = RunOperation("<TAG>operation:Ship</TAG>")'"""
FAIL = """script: 'If(!$shipped, RaiseError("Sync failed"))'"""


def project(main):
    text = "Text: {steps: [{script: $error.message}]}" if "Text" in main else ""
    return f"operations:\n  Main: {{steps: [{main}]}}\n  {text}\n  Ship: {{steps: [{post('/ship')}]}}"


def retried(steps):
    return project(steps).replace("Main:", "Main: {steps: [{run: Try, retry: {attempts: 3, delay: 0.001}}]}\n  Try:")


def after_call(*scripts):
    return ", ".join([SHIP, *(f"{{script: '{script}', if: '!$shipped'}}" for script in scripts)])


def handled(*steps, **options):
    return post("/ship", on_error=f"[{', '.join(steps)}]", **options)


PASSED_ON = [
    after_call("RaiseError(GetLastError())"),
    after_call('RaiseError("Sync failed: " + GetLastError())'),
    after_call("e = GetLastError(); ResetLastError(); RaiseError(e)"),
    after_call("$e = GetLastError()", "1", "RaiseError($e)"),
    after_call("$error = GetLastError()", "RaiseError($error)"),
    after_call("$all = Array()", "$all[0] = GetLastError()", "RaiseError($all[0])"),
    after_call('SetLastError("Sync failed: " + GetLastError())', "RaiseError(GetLastError())"),
    after_call("RaiseError($jitterbit.operation.error)"),
    after_call("RaiseError($jitterbit.operation.last_error)"),
    handled("script: RaiseError($error.message)"),
    handled("""script: 'RaiseError($error["message"])'"""),
    handled("set: {e: 'Sync failed: {{ error.message }}'}", "script: RaiseError($e)"),
    handled("javascript: 'throw new Error($error.message)'"),
    handled("""javascript: 'throw "Sync failed: " + $error.message'"""),
    handled("""javascript: 'throw Jitterbit.GetVar("$jitterbit.operation.error")'"""),
    handled("script: $error.message", save="e") + ", {script: RaiseError($e), if: $error.status}",
    post("/ship", on_error="continue") + ", {script: RaiseError($error.message), if: $error.status}",
    handled("run: Text", "script: RaiseError(Source)"),
    handled("{run: Text, save: e}", "script: RaiseError($e)"),
    after_call("RaiseError(Left(GetLastError(), 4))"),
    after_call('RaiseError(Split(GetLastError(), ";")[0])'),
    after_call('e = GetLastError() + RPad(";", 9000); Split(e, ";"); RaiseError(Split(e, ";")[0])'),
    after_call('RaiseError(SumString(Split(GetLastError(), " "), "_"))'),
    after_call('RaiseError(Replace(ToUpper(GetLastError()), " ", "_"))'),
    after_call('RaiseError(Replace("Sync failed: %", "%", GetLastError()))'),
    after_call('$e = "Errors: "; $e += GetLastError(); $e += "."; $e = $e + 1 + "."', "RaiseError($e)"),
    after_call('RaiseError(SumString({"Errors", GetLastError()}, ", "))'),
    after_call("$e = GetLastError(); IsValid(1 / 0); RaiseError($e)"),
    "script: IsValid(1 / 0); $e = GetLastError(), " + after_call("RaiseError(GetLastError() + $e)"),
    handled("script: RaiseError($error)"),
    handled("script: RaiseError(JSONStringify($error))"),
    handled("set: {e: '{{ error }}!'}", "script: RaiseError($e)"),
    handled("set: {e: '{{ error | tojson }}'}", "script: RaiseError($e)"),
    handled("set: {e: 'Sync failed: {{ error.message | truncate(9) }}'}", "script: RaiseError($e)"),
    handled("""set: {e: '{{ "Sync failed: " ~ error.message.strip() + "." }}'}""", "script: RaiseError($e)"),
    handled("""set: {e: '{{ "Sync failed: %s" % error.message }}'}""", "script: RaiseError($e)"),
    handled("""set: {e: '{{ "Sync failed: {}".format(error.message) }}'}""", "script: RaiseError($e)"),
    handled("set: {e: '{% for one in [error] %}- {{ one.message }}{% endfor %}'}", "script: RaiseError($e)"),
    handled("""javascript: '$e = `Sync failed: ${$error.message}`'""", "script: RaiseError($e)"),
    handled("""javascript: '$e = {why: ["." + $error.message]}'""", """script: 'RaiseError($e["why"][0])'"""),
]
NOT_PASSED_ON = [
    after_call('RaiseError("Sync failed")'),
    after_call("WriteToOperationLog(GetLastError())", '$n = 1; RaiseError("Sync failed")'),
    after_call('SetLastError("Sync failed"); RaiseError(GetLastError())'),
    after_call("$e = GetLastError(); 1 / 0"),
    after_call('WriteToOperationLog(GetLastError()); RaiseError("Sync failed")'),
    after_call("$e = GetLastError()", 'RaiseError("Sync failed")'),
    after_call('RaiseError(IfEmpty("Sync failed", GetLastError()))'),
    after_call('RaiseError(Length(GetLastError()) + " characters")'),
    after_call('$all = {GetLastError(), "Sync failed"}', "RaiseError($all[1])"),
    handled("set: {e: 'Sync failed: {{ error.status }} {{ error.message | length }}'}", "script: RaiseError($e)"),
    handled("set: {e: '{% if error.message %}Sync failed{% endif %}'}", "script: RaiseError($e)"),
    handled("set: {e: '{{ [1 ~ 2, error.message] | first }}'}", "script: RaiseError($e)"),
    handled("""javascript: 'if ($error.message.includes("down")) throw "Sync failed: " + $error.status'"""),
    handled("""javascript: 'WriteToOperationLog($error.message); $e = "Sync " + 1'""", "script: RaiseError($e)"),
    handled("script: RaiseError('Sync failed')"),
    handled("""script: 'If($error.status == 503, RaiseError("Sync failed"))'"""),
    handled("""javascript: 'WriteToOperationLog($error.message); throw "Sync failed"'"""),
    handled("log: '{{ error.message }}'", "script: RaiseError('Sync failed')"),
]


@pytest.mark.slow
@pytest.mark.parametrize("steps", PASSED_ON + NOT_PASSED_ON)
def test_a_resume_tries_again_only_a_failure_that_was_passed_on(workspace, service, steps):
    service.on("/ship", Reply("down", 503))
    assert workspace.run(project(steps), API).status == "error"
    expected = ("success", 2) if steps in PASSED_ON else ("error", 1)
    assert (workspace.store.resume("last").status, counts(service)["/ship"]) == expected


@pytest.mark.slow
@pytest.mark.parametrize("steps", PASSED_ON + NOT_PASSED_ON[:1])
def test_retry_does_not_repeat_a_refused_write_whose_failure_was_passed_on(workspace, service, steps):
    service.on("/ship", *[Reply("refused", 400)] * 3)
    run = workspace.run(retried(steps), API)
    assert (run.status, counts(service)["/ship"]) == ("error", 1 if steps in PASSED_ON else 3)


def test_a_stored_text_and_an_unrelated_error_repeat_no_write_unasked(workspace, service):
    service.on("/ship", Reply(drop=True))
    steps = f"{after_call('$e = GetLastError()')}, {post('/charge')}, {FAIL}"
    workspace.run(project(steps), API)
    assert workspace.store.resume("last").error["message"] == "Sync failed"
    assert counts(service) == {"/ship": 1, "/charge": 1}


@pytest.mark.parametrize("raised", ["GetLastError()", '"Sync failed"'])
def test_retry_repeats_no_write_in_doubt_whether_or_not_it_was_passed_on(workspace, service, raised):
    service.on("/ship", Reply(drop=True))
    run = workspace.run(retried(after_call(f"RaiseError({raised})")), API)
    assert (run.status, counts(service)) == ("error", {"/ship": 1})


@pytest.mark.parametrize(
    ("handled_first", "ends_with"),
    [('RaiseError("no price")', 'RaiseError("order 7 has no price")'), ("1 / 0", "2 / 0")],
)
def test_an_error_that_has_the_words_of_a_handled_one_is_its_own(workspace, service, handled_first, ends_with):
    steps = f"{{script: '{handled_first}', on_error: continue}}, {post('/charge')}, {{script: '%s'}}"
    assert workspace.run(project(steps % ends_with), API).status == "error"
    workspace.write(project(steps % "1"), API)
    assert (workspace.store.resume("last", latest=True).status, counts(service)) == ("success", {"/charge": 1})


def test_a_failure_that_was_passed_on_keeps_its_kind_and_gives_plain_text(workspace, service):
    service.on("/ship", Reply("down", 503))
    steps = handled("script: 'RaiseError(Left($error.message, 4))'")
    text = project(steps).replace("Main:", "Main: {steps: [{run: Try, on_error: [script: $error]}]}\n  Try:")
    result = workspace.run(text, API).result
    assert (result, type(result["message"])) == ({"message": "POST", "status": 503, "kind": "http"}, str)
