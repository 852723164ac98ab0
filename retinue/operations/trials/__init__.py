"""Trials: finding tasks in a repository's history, giving them to candidates, and scoring the work."""
