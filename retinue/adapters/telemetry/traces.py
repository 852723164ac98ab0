"""OpenTelemetry traces of workflows, activities, model calls and tools: their names and times, never their content."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.trace import Status
from opentelemetry.util.re import parse_env_headers
from pydantic_ai import Agent, InstrumentationSettings
from temporalio.contrib.opentelemetry import TracingInterceptor

PATH = "/v1/traces"


@asynccontextmanager
async def tracing(collector: str, environment: Mapping[str, str]) -> AsyncIterator[TracingInterceptor]:
    headers = parse_env_headers(environment.get("OTEL_EXPORTER_OTLP_HEADERS", ""), liberal=True)
    exporter = _RedactingExporter(
        endpoint=collector.rstrip("/").removesuffix(PATH) + PATH, headers=dict(headers), timeout=5
    )
    service = environment.get("OTEL_SERVICE_NAME") or "retinue"
    # Not made the global provider, so no other library adds spans whose content nobody has looked at.
    provider = TracerProvider(resource=Resource.create({"service.name": service}), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    Agent.instrument_all(
        InstrumentationSettings(
            tracer_provider=provider,
            include_content=False,
            include_binary_content=False,
            include_model_request_parameters=False,
            include_message_history=False,
        )
    )
    try:
        # The command line and schedules start workflows with no span for a parent.
        yield TracingInterceptor(provider.get_tracer("retinue"), always_create_workflow_spans=True)
    finally:
        await asyncio.to_thread(provider.shutdown)


class _RedactingExporter(OTLPSpanExporter):
    """Exports spans with only the type of each error, since its text can quote a message or a secret."""

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return super().export([_without_error_text(span) for span in spans])


def _without_error_text(span: ReadableSpan) -> ReadableSpan:
    events = [
        Event(event.name, {k: v for k, v in (event.attributes or {}).items() if k == "exception.type"}, event.timestamp)
        for event in span.events
    ]
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        span.resource,
        span.attributes,
        events,
        span.links,
        span.kind,
        status=Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
