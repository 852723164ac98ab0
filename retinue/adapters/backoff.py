"""How long to retry an outside service before its outage is reported to the owners."""

BACKOFF_SECONDS = (1, 2, 5, 15, 30, *[60] * 14)
"""The pauses between tries: a quarter of an hour in all."""
