import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import pytest

from engine import StepError
from operations.models import local
from operations.models.local import download, launcher

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the current weather in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}


def refusal(*arguments, **options):
    with pytest.raises(StepError) as caught:
        local.start(*arguments, **options)
    assert not caught.value.retryable
    return caught.value.message


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STUDIOLO_CACHE", str(tmp_path))
    monkeypatch.setattr(launcher, "_running", {})
    return tmp_path / "models"


@pytest.fixture
def refusing_hub(monkeypatch):
    class Refuse(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(403)

        def log_message(self, *arguments):
            pass

    requests = []
    with HTTPServer(("127.0.0.1", 0), Refuse) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield requests
        hub.shutdown()


def test_importing_loads_none_of_the_extra():
    code = "import sys, operations.models.local; print({'numpy', 'xllamacpp', 'huggingface_hub'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_without_the_extra_the_error_gives_the_command(empty_cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    assert 'needs the "local" extra. To add it, run `' in refusal()


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"<html>", "not in the GGUF format"), (b"GGUF\3\0\0\0", "damaged")]
)
def test_a_bad_model_file_is_named(tmp_path, capfd, content, cause):
    file = tmp_path / "mine.gguf"
    if content:
        file.write_bytes(content)
    message = refusal(file)
    assert "mine.gguf" in message and cause in message
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_a_failed_download_gives_its_cause_and_leaves_nothing(empty_cache, refusing_hub, capfd):
    message = refusal()
    assert "403" in message and "model_file" in message
    assert {file.suffix for file in empty_cache.iterdir()} <= {".lock"}
    output = capfd.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)


@pytest.mark.slow
def test_a_cache_that_cannot_be_written(empty_cache):
    empty_cache.write_text("a file where the folder belongs")
    assert "STUDIOLO_CACHE" in refusal()


def test_a_full_disk_is_found_before_downloading(tmp_path, monkeypatch):
    monkeypatch.setattr(download.shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(StepError, match=r"too full.*STUDIOLO_CACHE"):
        download.fetch_default_model(tmp_path / "model.gguf", lambda *message: None)


def test_two_starters_download_once_and_clear_what_a_killed_one_left(tmp_path, monkeypatch):
    downloads = []

    def fake_download(folder, report):
        folder.mkdir()
        downloads.append(folder)
        time.sleep(0.1)

    monkeypatch.setattr(download, "NEEDED_BYTES", 0)
    monkeypatch.setattr(download, "_download", fake_download)
    monkeypatch.setattr(download, "convert_granite", lambda sources, target, progress: target.write_text("whole"))
    target = tmp_path / "model.gguf"
    (tmp_path / "model.download").mkdir()
    (tmp_path / "model.part").write_text("half")
    with ThreadPoolExecutor() as threads:
        list(threads.map(download.fetch_default_model, [target] * 2, [lambda *message: None] * 2))
    assert (len(downloads), target.read_text()) == (1, "whole")
    assert {file.suffix for file in tmp_path.iterdir()} <= {".gguf", ".lock"}


@pytest.mark.model
def test_the_model_calls_a_tool_and_wants_its_key():
    with ThreadPoolExecutor() as threads:
        [server] = set(threads.map(lambda _: local.start(), range(4)))
    assert server.base_url.startswith("http://127.0.0.1:") and server.base_url.endswith("/v1")
    question = {"role": "user", "content": "What is the weather in Berlin?"}
    request = {"model": "any", "messages": [question], "tools": [WEATHER], "temperature": 0}
    with httpx.Client(base_url=server.base_url, timeout=300, trust_env=False) as client:
        assert client.post("chat/completions", json=request).status_code == 401
        reply = client.post("chat/completions", json=request, headers={"Authorization": f"Bearer {server.api_key}"})
    [call] = reply.json()["choices"][0]["message"]["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("get_weather", {"city": "Berlin"})


@pytest.mark.model
def test_a_model_file_of_the_users_own(tmp_path):
    local.start()
    file = tmp_path / "my model.gguf"
    file.symlink_to(launcher._default_model_file())
    assert local.start(file, context_tokens=512).base_url != local.start().base_url


PARENT = """
import sys
from operations.models import local
try:
    print(local.start().base_url, flush=True)
    sys.stdin.read()
except KeyboardInterrupt:
    print(local.start().base_url, flush=True)
"""


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex((address.host, address.port)) == 0


@pytest.mark.model
@pytest.mark.parametrize("ending", ["exit", "ctrl-c", "kill"])
def test_the_server_is_silent_offline_and_ends_with_its_parent(request, ending):
    local.start()
    hub_requests = request.getfixturevalue("refusing_hub")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PARENT], text=True, start_new_session=True, **pipes) as parent:
        first_line = parent.stdout.readline()
        address = httpx.URL(first_line.strip())
        assert is_listening(address)
        if ending == "kill":
            parent.kill()
        elif ending == "ctrl-c":
            os.killpg(parent.pid, signal.SIGINT)
            assert parent.stdout.readline() == first_line
        assert parent.communicate() == ("", "")
    assert hub_requests == []
    for _ in range(300):
        if not is_listening(address):
            return
        time.sleep(0.1)
    pytest.fail("the server outlived its parent")


@pytest.mark.slow
def test_a_killed_parent_leaves_no_half_download(empty_cache, monkeypatch):
    def downloads():
        return list(empty_cache.glob("*.download"))

    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        silent_hub.settimeout(60)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent_hub.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with subprocess.Popen([sys.executable, "-c", PARENT], stderr=subprocess.DEVNULL) as parent:
            try:
                request = silent_hub.accept()[0]
                (empty_cache / "granite-4.0-350m-q8_0.download").mkdir(exist_ok=True)
                assert downloads()
            finally:
                parent.kill()
        with request:
            request.settimeout(30)
            while request.recv(4096):
                pass
    deadline = time.monotonic() + 10
    while downloads() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not downloads()
