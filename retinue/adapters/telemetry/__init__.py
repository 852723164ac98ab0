"""The logs and metrics of Temporal's SDK. Traces need an extra, and so have a module of their own."""

import logging

from temporalio.runtime import LogForwardingConfig, LoggingConfig, PrometheusConfig, Runtime, TelemetryConfig

from retinue.domain.errors import Blocked


def sdk_runtime(metrics: str | None, *, forward_logs: bool) -> Runtime:
    """The SDK's runtime, with metrics if asked for. Without `forward_logs`, its core prints its warnings itself."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core")) if forward_logs else None
    config = TelemetryConfig(
        logging=LoggingConfig(LoggingConfig.default.filter, forwarding),
        metrics=PrometheusConfig(metrics, counters_total_suffix=True, unit_suffix=True, durations_as_seconds=True)
        if metrics
        else None,
    )
    try:
        return Runtime(telemetry=config)
    except (RuntimeError, ValueError) as error:
        raise Blocked(
            f"Metrics cannot be served at {metrics} ({error}); "
            "set `telemetry.metrics` in retinue.yml to an IP address of this machine and a free port."
        ) from None
