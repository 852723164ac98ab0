"""Changing team.yml, and signing its people in."""
