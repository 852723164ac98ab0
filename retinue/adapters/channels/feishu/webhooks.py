"""Proves that a pushed event is Feishu's and recent. The SDK's own check passes an empty key and any age."""

import hashlib
import hmac
import json
from collections.abc import Mapping
from typing import NamedTuple

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.feishu import sdk
from retinue.adapters.channels.feishu.content import MALFORMED
from retinue.adapters.channels.feishu.options import WebhookKeys

_MAX_AGE_SECONDS = 15 * 60


class Pushed(NamedTuple):
    payload: bytes
    """The decrypted event. Empty if it could not be decrypted."""
    timestamp: str


def challenge(keys: WebhookKeys, body: bytes) -> str | None:
    """The answer to the console's test of the URL, or None for any other request.

    This is the one request that is not signed, so its token is checked instead.
    """
    try:
        event = json.loads(_decrypt(keys, body))
        if event["type"] == "url_verification" and _same(event["token"], keys.verification_token):
            return str(event["challenge"])
    except MALFORMED:
        pass
    return None


def verify(keys: WebhookKeys, headers: Mapping[str, str], body: bytes) -> Pushed:
    given = {name.lower(): value for name, value in headers.items()}
    timestamp, nonce = given.get("x-lark-request-timestamp", ""), given.get("x-lark-request-nonce", "")
    signature = hashlib.sha256(f"{timestamp}{nonce}{keys.encrypt_key}".encode(errors="replace") + body).hexdigest()
    if not _same(given.get("x-lark-signature", ""), signature):
        raise Rejected("The event is not signed with this app's Encrypt Key. Check the one under Events & Callbacks.")
    return Pushed(_decrypt(keys, body), timestamp)


def check_age(pushed: Pushed, now: float) -> None:
    if abs(now - _signed_at(pushed)) > _MAX_AGE_SECONDS:
        raise Rejected("The event is not from the last 15 minutes. A message in it will be recovered from history.")


def _signed_at(pushed: Pushed) -> float:
    try:
        # The event's own date is signed too, and serves if the header is not a number.
        digits = (
            pushed.timestamp if pushed.timestamp.isdecimal() else json.loads(pushed.payload)["header"]["create_time"]
        )
        return int(str(digits)[:10])  # Seconds, milliseconds and microseconds all occur.
    except MALFORMED:
        return 0


def _decrypt(keys: WebhookKeys, body: bytes) -> bytes:
    try:
        return str(sdk.AESCipher(keys.encrypt_key).decrypt_str(json.loads(body)["encrypt"])).encode()
    except MALFORMED:
        return b""


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
