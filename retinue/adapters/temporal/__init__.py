"""Temporal: the client, the embedded server, Schedules and search attributes."""
