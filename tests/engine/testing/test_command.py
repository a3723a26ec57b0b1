from xml.etree import ElementTree


def test_the_starter_has_a_test_and_a_run_becomes_another(workspace):
    workspace.cli("init", "project")
    workspace.cli("run", "project", "--set", "name=Bo", env={"GREETING": "Hi"})
    assert workspace.cli("test", "project", "--from", "last").stdout == "project/tests/greet-2.yaml\n"
    assert workspace.cli("test", "project", env={"GREETING": "Ho"}).stdout.endswith("2 tests passed.\n")


def test_exit_codes_json_and_junit(bench, workspace):
    bench.steps('- javascript: throw "<a> \\x1b[2J"')
    assert "holds no test" in workspace.cli("test", "project", exit=2).stderr
    bench.add("expect: {status: error}", "good")
    bench.add("expect: {result: 1}", "bad")
    shown = workspace.cli("test", "project", "--junit", "out/junit.xml", exit=1).stdout
    assert "project/tests/bad.yaml:1:9: the run's status is error" in shown and "\x1b" not in shown
    suite = ElementTree.parse(workspace.folder / "out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "<a> \\x1b[2J" in suite.find("testcase[@name='bad']/failure").text
    report = workspace.json("test", "project", "project/tests/good.yaml")
    assert (report["passed"], report["failed"], report["tests"][0]["name"]) == (1, 0, "good")
    assert 'did you mean "good"?' in workspace.cli("test", "project", "god", exit=2).stderr
    bench.add("expct: {}", "bad")
    assert "project/tests/bad.yaml:1:1: error: unknown key" in workspace.cli("test", "project", exit=2).stderr
    assert not workspace.store_path.exists()
