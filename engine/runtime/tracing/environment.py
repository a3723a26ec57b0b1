"""The standard variables that turn tracing on."""

import os


def is_requested() -> bool:
    return variable("OTEL_SDK_DISABLED") != "true" and bool(exporter_names())


def variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def exporter_names() -> set[str]:
    has_endpoint = variable("OTEL_EXPORTER_OTLP_ENDPOINT") or variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    names = variable("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "")
    return {name.strip() for name in names.split(",")} - {"", "none"}
