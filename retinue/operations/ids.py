"""Ids that people read off a card and type."""

import secrets

ID_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"


def new_id(prefix: str, length: int = 8) -> str:
    return f"{prefix}-{''.join(secrets.choice(ID_ALPHABET) for _ in range(length))}"
