"""Spans, as a real OTLP/HTTP receiver and an embedder's provider get them."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ParentBased

from engine import Observer
from engine.runtime import tracing
from engine.store.records import Entry
from tests.fakes.providers import FakeProvider, asks, call, says
from tests.fakes.service import Reply
from tests.harness import API

HELLO = "operations: {Main: {steps: [script: '\"hello\"']}}"


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}
        self.received = b""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def batches(self):
        # Protocol buffers that follow each other read as one.
        return ExportTraceServiceRequest.FromString(self.received).resource_spans

    @property
    def spans(self):
        return [span for batch in self.batches for scope in batch.scope_spans for span in scope.spans]

    def paths(self):
        by_id = {span.span_id: span for span in self.spans}

        def path(span):
            return f"{path(by_id[span.parent_span_id])} > {span.name}" if span.parent_span_id else span.name

        return sorted(map(path, self.spans))


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/traces"
        self.server.received += self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def attributes(holder):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes}


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def collector():
    with Collector() as server:
        yield server
        server.shutdown()


@pytest.fixture
def embed(monkeypatch):
    def with_provider(**options):
        provider, exporter = TracerProvider(shutdown_on_exit=False, **options), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        # The global provider can be set only once in a process.
        monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
        monkeypatch.setenv("OTEL_TRACES_EXPORTER", "console")
        return exporter

    return with_provider


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, False),
        ({"OTEL_SERVICE_NAME": "x", "OTEL_EXPORTER_OTLP_ENDPOINT": ""}, False),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x"}, True),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "x"}, True),
        ({"OTEL_TRACES_EXPORTER": "console"}, True),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_TRACES_EXPORTER": "none"}, False),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_SDK_DISABLED": "TRUE"}, False),
    ],
)
def test_the_standard_variables_ask_for_traces(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert tracing.is_requested() is expected


def test_an_agent_with_parallel_tools(workspace, collector):
    with FakeProvider("gemini") as model:
        model.script(asks(call("look", {"key": "private-1"}), call("fail")), says("private-answer"))
        project = workspace.write(f"""
            connections:
              Model: {{type: gemini, base_url: "{model.url}", api_key: {model.key}}}
            operations:
              Ask:
                steps: [agent: {{connection: Model, model: small, prompt: private-prompt, tools: [Look, Fail]}}]
              Look: {{description: Look., inputs: {{key: {{type: string}}}}, steps: [script: '"private-result"']}}
              Fail: {{description: Fail., steps: [script: 'RaiseError("private-error")']}}
            """)
        run = workspace.json("run", project, env=collector.env)["run"]
    assert [path.removeprefix("run Ask > operation Ask > ") for path in collector.paths()] == [
        "run Ask",
        "run Ask > operation Ask",
        "chat small",
        "chat small",
        "execute_tool fail",
        "execute_tool fail > operation Fail",
        "execute_tool look",
        "execute_tool look > operation Look",
    ]
    spans = {span.name: span for span in collector.spans}
    assert attributes(spans["chat small"]) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "gcp.gemini",
        "gen_ai.request.model": "small",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "studiolo.project": "project",
        "studiolo.run.id": run,
        "studiolo.status": "success",
    }
    assert attributes(spans["execute_tool look"])["gen_ai.tool.name"] == "look"
    assert {name for name, span in spans.items() if span.status.code} == {"execute_tool fail", "operation Fail"}
    assert attributes(collector.batches[0].resource)["service.name"] == "studiolo"
    assert b"private" not in collector.received


def test_a_run_is_one_trace_across_processes_and_replays_add_nothing(workspace, collector, service):
    text = """
        operations:
          First: {steps: [log: a], on_success: Second}
          Second:
            steps:
              - run: Child
              - approval: Go on?
              - http: {connection: Api, path: /flaky}
              - run: Last
          Child: {steps: [log: b]}
          Last: {steps: [log: c]}
        """
    service.on("/flaky", Reply(status=500))
    env = collector.env | {"OTEL_SERVICE_NAME": "billing"}
    workspace.cli("run", workspace.write(text, API), env=env, exit=3)
    workspace.cli("approve", "last", env=env, exit=1)
    workspace.cli("resume", "last", env=env)
    assert len({span.trace_id for span in collector.spans}) == 1
    assert collector.paths() == [
        "run First",
        "run First > operation First",
        "run First > operation First > operation Second",
        "run First > operation First > operation Second > operation Child",
        "run First > run First",
        "run First > run First",
        "run First > run First > operation Second",
        "run First > run First > operation Second",
        "run First > run First > operation Second > operation Last",
    ]
    for name, last in (("run First", "success"), ("operation Second", "success_with_info")):
        statuses = [attributes(span)["studiolo.status"] for span in collector.spans if span.name == name]
        assert statuses == ["waiting", "error", last]
    assert attributes(collector.batches[0].resource)["service.name"] == "billing"


@pytest.mark.parametrize("is_listening", [False, True])
def test_a_dead_or_silent_collector_costs_one_warning(workspace, is_listening):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if is_listening:
            dead.listen()
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{dead.getsockname()[1]}"}
        # An exit that waited for the exporter would outlast the command's time.
        done = workspace.cli("run", workspace.write(HELLO), env=env | {"OTEL_EXPORTER_OTLP_TIMEOUT": "600"}, timeout=25)
    assert done.stdout == "hello\n"
    _, warning = done.stderr.splitlines()
    assert warning.startswith("warning: the collector")


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"OTEL_TRACES_EXPORTER": "console"}, '"name": "operation Main"'),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, 'should be otlp, console or none, not "zipkin"'),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "should be http/protobuf"),
    ],
)
def test_other_settings_leave_stdout_and_the_run_alone(workspace, collector, variables, expected):
    done = workspace.cli("run", workspace.write(HELLO), env=collector.env | variables)
    assert (done.stdout, collector.received) == ("hello\n", b"")
    assert expected in done.stderr


@pytest.mark.slow
def test_the_sdk_is_imported_only_on_request_and_a_missing_one_is_one_warning(workspace):
    program = f"""
import os, sys, engine
project = engine.load({str(workspace.write(HELLO))!r})
project.run()
assert "opentelemetry" not in sys.modules
sys.modules["opentelemetry"] = None
os.environ["OTEL_TRACES_EXPORTER"] = "console"
print(project.run().result, project.run().result)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "hello hello\n"
    (warning,) = done.stderr.splitlines()
    assert 'needs the "otel" extra. To add it, run `' in warning


def test_an_embedders_provider_and_current_span_are_used(workspace, embed):
    exporter = embed()
    project = workspace.load("operations: {Main: {steps: [approval: Go]}}")
    with trace.get_tracer("app").start_as_current_span("request") as request:
        run = project.run()
    workspace.store.approve(run.id)
    first, second = (span for span in exporter.get_finished_spans() if span.name == "run Main")
    assert first.parent == request.get_span_context()
    assert first.links[0].context.trace_id == second.context.trace_id


def test_an_embedders_sampler_is_obeyed(workspace, embed):
    exporter = embed(sampler=ParentBased(ALWAYS_OFF))
    assert workspace.run(HELLO).status == "success"
    assert not exporter.get_finished_spans()


def test_the_wrapped_observer_hears_everything(embed):
    embed()
    entry = Entry(1, None, "", "step", "log", "running", 0, None, None, detail={})
    calls = {"entry": (entry,), "known": (entry,), "text": ("a",), "progress": (entry, 1, 2), "ended": ("success",)}
    assert calls.keys() == {name for name in vars(Observer) if not name.startswith("_")}
    heard, inner = {}, Observer()
    outer = tracing.traced(inner, run_id="1", project="p", operation="o")
    for name, arguments in calls.items():
        setattr(inner, name, lambda *given, name=name: heard.update({name: given}))
        getattr(outer, name)(*arguments)
    assert heard == calls
