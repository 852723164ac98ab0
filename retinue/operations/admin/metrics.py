"""The installation's figures for Prometheus. They come from the store, so every replica gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from retinue.adapters.store import Transaction
from retinue.domain.request import Kind
from retinue.domain.ticket import WaitingOn


def metrics(tx: Transaction) -> bytes:
    return generate_latest(_Collected([*_work(tx), *_channels(tx), *_workers(tx), *_costs(tx)]))


def _costs(tx: Transaction) -> Iterator[Metric]:
    spent = tx.ledger.totals(date.min, "position", "model")
    for unit, meaning in ("tokens", "Tokens used."), ("usd", "Dollars spent on models with a known price."):
        family = CounterMetricFamily(f"retinue_{unit}", meaning, labels=["position", "model"])
        for labels, usage in spent.items():
            family.add_metric(labels, getattr(usage, unit))
        yield family


@dataclass(frozen=True)
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _work(tx: Transaction) -> Iterator[Metric]:
    states, waits, requests = tx.figures.open_tickets(), tx.figures.waits(), tx.figures.unanswered_requests()
    yield _gauge("tickets", "Open Tickets.", "state", {state: count for state, (count, _) in states.items()})
    ages = {state: seconds for state, (_, seconds) in states.items()}
    yield _gauge("tickets_oldest_seconds", "The longest that a Ticket has stood unchanged.", "state", ages)
    yield _gauge("tickets_waiting", "Tickets that wait.", "on", {on: waits[on] for on in get_args(WaitingOn)})
    yield _gauge("requests", "Open Requests.", "kind", {kind: requests[kind] for kind in get_args(Kind)})
    yield _gauge("effects", "Effects that are not known to be done.", "state", tx.figures.unsent_effects())
    yield GaugeMetricFamily("retinue_paused", "1 while the installation is paused.", tx.paused)


def _channels(tx: Transaction) -> Iterator[Metric]:
    health = {name: tx.channels.health(name) for name in tx.home.settings().channels}
    up = {name: each.listening and not each.error for name, each in health.items()}
    yield _gauge("channel_up", "1 while a listener holds the channel and has no error.", "channel", up)
    silent = {name: each.silent_seconds for name, each in health.items() if each.silent_seconds is not None}
    yield _gauge("channel_silent_seconds", "Time since the platform last answered its listener.", "channel", silent)
    skipped = CounterMetricFamily("retinue_channel_skipped_events", "Events that were skipped.", labels=["channel"])
    for name, each in health.items():
        skipped.add_metric([name], each.skipped)
    yield skipped


def _workers(tx: Transaction) -> Iterator[Metric]:
    alive = tx.workers.alive()
    yield GaugeMetricFamily("retinue_workers", "Live workers.", len(alive))
    labels = Counter(label for labels in alive.values() for label in labels)
    yield _gauge("workers_labelled", "Live workers with a label.", "label", labels)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"retinue_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
