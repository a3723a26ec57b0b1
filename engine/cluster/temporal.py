"""The connection to Temporal: its settings, and messages for its failures that never show a key."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from engine.api.backend import ADDRESS
from engine.api.cluster.handover import DispatchError
from engine.errors import UsageError

_CONNECT_SECONDS = 15
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})", re.ASCII)
_TLS_FILES = {"server_root_ca_cert": "TLS_CA", "client_cert": "TLS_CERT", "client_private_key": "TLS_KEY"}


@dataclass(frozen=True)
class Settings:
    address: str
    namespace: str
    queue: str
    api_key: str | None = field(repr=False)
    tls: TLSConfig | None = field(repr=False)

    @classmethod
    def read(cls) -> Settings:
        address = os.environ.get(ADDRESS, "").strip()
        if not (parts := _HOST_AND_PORT.fullmatch(address)) or not 0 < int(parts[2]) < 65536:
            # It is not shown, because it may hold a password.
            form = f"such as temporal.example.com:7233; a key goes into {ADDRESS}_API_KEY"
            raise UsageError(f"Temporal's address ({ADDRESS}) should be HOST:PORT, {form}")
        api_key = _setting("API_KEY")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise UsageError(f"{ADDRESS}_API_KEY should be one line of plain ASCII")
        return cls(address, _setting("NAMESPACE") or "default", _setting("QUEUE") or "studiolo", api_key, _tls(api_key))

    async def connect(self) -> Client:
        async with self.explaining(_CONNECT_SECONDS):
            try:
                client = await Client.connect(
                    self.address,
                    namespace=self.namespace,
                    api_key=self.api_key,
                    tls=self.tls or False,
                    runtime=_runtime(),
                )
            except ValueError:
                raise UsageError(f'"{self.address}" is no valid HOST:PORT; check {ADDRESS}') from None
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=self.namespace))
        return client

    @asynccontextmanager
    async def explaining(self, seconds: float) -> AsyncIterator[None]:
        """Gives the block this long, and raises its failures as DispatchError."""
        try:
            async with asyncio.timeout(seconds):
                yield
        except (RPCError, RuntimeError, TimeoutError) as error:
            cause = self._cause(error) or f"no answer came within {seconds:g} seconds"
            cause = cause.replace(self.api_key, "***") if self.api_key else cause
            raise DispatchError(f"cannot use Temporal at {self.address}: {cause}") from None

    def _cause(self, error: Exception) -> str:
        text, status = str(error), getattr(error, "status", None)
        refused = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)
        if status in refused or re.search("Unauthenticated|PermissionDenied|valid authentication|permission", text):
            return f"it refuses access; check {ADDRESS}_API_KEY or the client certificate, and {ADDRESS}_NAMESPACE"
        if status == RPCStatusCode.NOT_FOUND and "amespace" in text:
            return f'it has no namespace "{self.namespace}"; create it, or set {ADDRESS}_NAMESPACE'
        if status is not None or not text:
            return text
        # A failure to connect comes as the dump of a chain of Rust errors.
        if "Connection refused" in text:
            return "the connection was refused; check that it is running, and the address"
        if "dns error" in text:
            return "the host's name is unknown; check the address"
        if certificate := re.search(r"InvalidCertificate\((\w+)", text):
            return f"its certificate is not trusted ({certificate[1]}); check {ADDRESS}_TLS_CA and the host's name"
        detail = (re.findall(r'"([^"]+)"', text) or re.findall(r"\w+", text))[-1]
        mode = "with" if self.tls else "without"
        return f"connecting {mode} TLS failed ({detail}); check the address, and the {ADDRESS}_TLS settings"


def _setting(name: str) -> str | None:
    return os.environ.get(f"{ADDRESS}_{name}", "").strip() or None


def _tls(api_key: str | None) -> TLSConfig | None:
    files = {option: _read_pem(name) for option, name in _TLS_FILES.items() if _setting(name)}
    if ("client_cert" in files) != ("client_private_key" in files):
        raise UsageError(f"a client certificate needs both {ADDRESS}_TLS_CERT and {ADDRESS}_TLS_KEY")
    wanted = (_setting("TLS") or str(bool(files or api_key))).lower()
    if wanted not in ("true", "false"):
        raise UsageError(f'{ADDRESS}_TLS should be true or false, not "{wanted}"')
    return TLSConfig(domain=None, **files) if wanted == "true" else None  # type: ignore[arg-type]


def _read_pem(name: str) -> bytes:
    try:
        return Path(_setting(name) or "").expanduser().read_bytes()
    except OSError as error:
        # The value is not shown, because it may be the key itself.
        raise UsageError(f"{ADDRESS}_{name} should be the path of a PEM file: {error.strerror}") from None


@cache
def _runtime() -> Runtime:
    """Without a log of its own, which would go to stdout among the results."""
    return Runtime(telemetry=TelemetryConfig(logging=None))
