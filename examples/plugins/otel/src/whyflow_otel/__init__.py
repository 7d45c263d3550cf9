"""Sends each run to OpenTelemetry when it ends."""

from __future__ import annotations

import functools
import logging
import os
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

import whyflow

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

whyflow_api = 1


@whyflow.hookimpl
def whyflow_observe_event(run: str, event: dict[str, whyflow.Json], engine: whyflow.Engine) -> None:
    # A run may pass through many processes, and only its record knows all that happened in them.
    if event["type"] == "run_ended" and (provider := tracer_provider()) is not None:
        from whyflow_otel.spans import Exporter

        Exporter(engine, provider).export(run)


def tracer_provider() -> TracerProvider | None:
    """That of the program, if it has set one. Otherwise one for the exporter that the environment names."""
    from opentelemetry import trace

    if not isinstance(provider := trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return provider
    name = os.environ.get("OTEL_TRACES_EXPORTER") or "none"
    return None if name == "none" else _provider_for("otlp_proto_http" if name == "otlp" else name)


@functools.cache
def _provider_for(name: str) -> TracerProvider | None:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    exporters = entry_points(group="opentelemetry_traces_exporter")
    if name not in exporters.names:
        advice = whyflow.suggestion(name, exporters.names)
        logging.getLogger("whyflow").warning("The trace exporter %s is not installed. %s", name, advice)
        return None
    service = {"service.name": os.environ.get("OTEL_SERVICE_NAME") or "whyflow"}
    provider = TracerProvider(resource=Resource.create(service))
    provider.add_span_processor(BatchSpanProcessor(exporters[name].load()()))
    return provider
