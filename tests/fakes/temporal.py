"""A real Temporal server of a test's own, on free loopback ports, with its data in a given folder.

Use `with Temporal(folder) as server`, and mark the test `cluster`.
"""

import asyncio
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from tests.fakes.service import eventually


def find_program():
    if program := shutil.which("temporal"):
        return program
    missing = "the program `temporal` is not on the PATH (conda-forge has it as temporalio-cli)"
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


class Temporal:
    def __init__(self, folder):
        self._program = find_program()
        self._folder = folder
        self._process = None
        with ExitStack() as probes:
            ports = [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)]
        self._ports = dict(zip(("port", "http-port", "metrics-port"), ports, strict=True))
        self.port = ports[0]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        """Also after `kill`, on the same ports and with the same data."""
        options = {"ip": "127.0.0.1", "db-filename": "temporal.db", "log-level": "error", **self._ports}
        command = [self._program, "server", "start-dev", "--headless", "--disable-config-file", "--disable-config-env"]
        command += [f"--{name}={value}" for name, value in options.items()]
        command += ["--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=OFF"]
        env = {"HOME": str(self._folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, env=env, stdout=log, stderr=log)
        eventually(self._answers, 120)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        request = DescribeNamespaceRequest(namespace="default")
        try:
            socket.create_connection(("127.0.0.1", self.port)).close()
            return self.ask(lambda client: client.workflow_service.describe_namespace(request))
        except (OSError, RuntimeError, RPCError):
            return False

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def ask(self, request):
        """What an asynchronous function of a client gives."""

        async def connected():
            return await request(await Client.connect(self.address))

        # In a browser test, this thread has Playwright's event loop already.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()
