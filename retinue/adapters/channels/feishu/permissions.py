"""Finds what is missing from an app's set-up, as far as Feishu tells."""

from typing import NamedTuple

from retinue.adapters.channels.feishu.api import Api, NoBot
from retinue.adapters.channels.feishu.client import Refusal
from retinue.adapters.channels.feishu.options import Options

_PUBLISH = "in the developer console, and publish a new version."


class _Need(NamedTuple):
    purpose: str
    scopes: tuple[str, ...]
    """The scopes that allow it, of which any one is enough. The guide names the first."""


_NEEDS = (
    _Need("send messages", ("im:message", "im:message:send_as_bot")),
    _Need("read quoted messages, files and history", ("im:message", "im:message:readonly")),
    _Need("hear direct messages", ("im:message.p2p_msg:readonly", "im:message.p2p_msg")),
    _Need(
        "hear mentions in groups",
        ("im:message.group_at_msg:readonly", "im:message.group_at_msg", "im:message.group_msg"),
    ),
    _Need("hear follow-ups without a mention, or recover a group's messages", ("im:message.group_msg",)),
    _Need("list its groups", ("im:chat:readonly", "im:chat", "im:chat:read")),
    _Need("send files", ("im:resource", "im:resource:upload")),
)
_MEMBERS = _Need("list the members of syncChat", ("im:chat:readonly", "im:chat", "im:chat.members:read"))
SCOPES = list(dict.fromkeys(need.scopes[0] for need in _NEEDS))
EVENT, CALLBACK = "im.message.receive_v1", "card.action.trigger"


async def missing(api: Api, options: Options) -> list[str]:
    return [*await _bot(api), *await _scopes(api, options), *await _subscriptions(api), *await _chats(api, options)]


async def _bot(api: Api) -> list[str]:
    try:
        me = await api.identify()
    except NoBot as error:
        return [str(error)]
    return [] if me.enabled else ["The app is not enabled. Publish a version, and have an administrator approve it."]


async def _scopes(api: Api, options: Options) -> list[str]:
    try:
        granted = await api.scopes()
    except Refusal as refusal:
        return [f"The app's scopes cannot be checked, as happens before its first version is published. {refusal}"]
    absent: dict[str, list[str]] = {}
    for need in (*_NEEDS, _MEMBERS) if options.sync_chat else _NEEDS:
        if granted.isdisjoint(need.scopes):
            absent.setdefault(need.scopes[0], []).append(need.purpose)
    return [
        f"Without {scope} the bot cannot {' or '.join(purposes)}: add it under Permissions & Scopes {_PUBLISH}"
        for scope, purposes in absent.items()
    ]


async def _subscriptions(api: Api) -> list[str]:
    try:
        app = await api.settings()
    except Refusal:
        return []  # Reading them takes a scope that nothing else needs.
    subscribed = {
        EVENT: (app.get("event") or {}).get("subscribed_events"),
        CALLBACK: (app.get("callback_info") or {}).get("subscribed_callbacks"),
    }
    return [
        f"The app is not subscribed to {name}: add it under Events & Callbacks {_PUBLISH}"
        for name, names in subscribed.items()
        if names is not None and name not in names
    ]


async def _chats(api: Api, options: Options) -> list[str]:
    try:
        if options.sync_chat and options.sync_chat not in await api.groups():
            return [f"The bot is not in syncChat {options.sync_chat}: add it in that group's settings."]
    except Refusal:
        pass  # The cause is named above.
    return []
