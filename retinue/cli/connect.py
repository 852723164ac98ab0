"""`connect`: check a channel's credentials, save them, and pair an owner by a code."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retinue.cli.terminal import is_down, run, say
from retinue.domain.errors import Blocked, RetinueError

if TYPE_CHECKING:
    from retinue.operations.runtime import Runtime

app = typer.Typer()
PLATFORMS = "dingtalk, discord, feishu, gitea, github, slack, telegram, webhook, wecom or whatsapp."
BaseUrl = Annotated[str | None, typer.Option(help="The platform's origin, if it is not the usual one.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A channel option.")]
Owner = Annotated[str | None, typer.Option(metavar="USER", help="Make this user an owner, with no code.")]
Create = Annotated[
    bool | None, typer.Option("--create/--manual", help="On Feishu and GitHub, whether Retinue creates the app.")
]


@app.command()
def connect(
    provider: Annotated[str, typer.Argument(help=PLATFORMS)],
    name: Annotated[str | None, typer.Option(help="The channel's name; by default the provider's.")] = None,
    base_url: BaseUrl = None,
    settings: Settings = None,
    owner: Owner = None,
    create: Create = None,
) -> None:
    """Connect a platform, list any missing permissions, and pair an owner."""
    from retinue.adapters.config import Home
    from retinue.cli.undo import Undo

    undo = Undo(Home.locate())
    try:
        add_channel(provider, name, base_url, settings, owner, create)
    except BaseException:
        undo.perform()
        raise


def add_channel(
    provider: str,
    name: str | None,
    base_url: str | None,
    settings: list[str] | None,
    owner: str | None,
    create: bool | None,
) -> None:
    from retinue.operations.team import versions

    given: dict[str, Any] = {key: value for key, _, value in (item.partition("=") for item in settings or ())}
    given |= {"baseUrl": base_url} if base_url else {}
    name = name or provider

    async def command(runtime: "Runtime") -> None:
        await runtime.write(versions.adopt_own_file)
        creator = await _create(runtime, name, provider, given, create)
        bot = await _set_up(runtime, name, provider, given)
        if machine := runtime.channel(name).traits.machine:
            await runtime.write(versions.allow, f"{name}:{machine}")
            return say(f"Signed events at {bot} now open Tickets, as {name}:{machine}.")
        if not (owner or creator) and runtime.channel(name).traits.direct_chats:
            return await _pair(runtime, name, bot)
        user = owner or creator or _prompt("Your own user name there, to become an owner", "pass --owner")
        identity = f"{name}:{user.removeprefix('@')}"
        await runtime.write(versions.add_owner, identity)
        say(f"Connected to {bot}. {identity} is now an owner.")
        if user == creator and runtime.channel(name).traits.direct_chats:
            await runtime.write(versions.greet_owner, identity)
            await _send_greeting(runtime, identity)
        return None

    run(command)


async def _create(
    runtime: "Runtime", name: str, provider: str, given: dict[str, Any], wanted: bool | None
) -> str | None:
    """Have the platform create the app, if that is wanted, and return who created it.

    It is saved at once, since the platform gives its secret only this one time.
    """
    from retinue.adapters.channels import find_provider
    from retinue.adapters.channels.base import ChannelError, Creates

    home, kind = runtime.home, find_provider(name, provider)
    if not isinstance(kind, Creates) or name in home.settings().channels or "appId" in given:
        if wanted:
            raise Blocked("--create is for a new channel on Feishu or GitHub. Leave it out, or give another --name.")
        return None
    if wanted is None and sys.stdin.isatty():
        with _interruptible():
            wanted = typer.confirm("Shall Retinue create the app for you?", default=True)
    if not wanted:
        return None
    for option, question in kind.traits.questions.items():
        if option != "appId":
            given[option] = given.get(option) or _prompt(question, f"pass --set {option}=…")
    try:
        created = await kind.create(name, given, say)
    except ChannelError as error:
        raise RetinueError(f"{error} Nothing was saved.") from None
    given |= created.options
    variable = given.get(created.secret_option, created.default_variable)
    if home.environment().get(variable):
        # Another app's secret is there already.
        variable = given[created.secret_option] = f"{variable}_{re.sub('[^A-Z0-9]', '_', given['appId'].upper())}"
    home.set_secret(variable, created.secret)
    home.set_channel(name, {"provider": provider, **given})
    say(f"The app is created, and saved as the channel {name}.")
    return created.owner


async def _set_up(runtime: "Runtime", name: str, provider: str, given: dict[str, Any]) -> str:
    """Check the credentials, save the channel, and return the bot's name.

    Nothing is saved until the platform has accepted them.
    """
    from retinue.adapters.channels import find_provider
    from retinue.adapters.channels.base import ChannelError

    home, kind = runtime.home, find_provider(name, provider)
    known = home.settings().channels.get(name)
    options = (known.options if known else {}) | given
    unchanged = known is not None and options == known.options
    if unchanged and kind.traits.one_socket and (await runtime.read(lambda tx: tx.channels.health(name))).listening:
        return "the bot"  # Signing in would throw the listener off, and there is nothing new to check.
    if known is None:
        say(f"{kind.traits.guide.strip()}\n")
    for option, question in kind.traits.questions.items():
        options[option] = options.get(option) or _prompt(question, f"pass --set {option}=…")
    secrets: dict[str, str] = {}

    def secret(variable: str) -> str:
        if variable not in secrets:
            secrets[variable] = home.environment().get(variable) or _prompt(
                variable, f"add it to {home.env_file}", True
            )
        return secrets[variable]

    channel = kind(name, options, secret)
    try:
        bot, missing = await channel.identify(), await channel.missing()
    except ChannelError as error:
        raise RetinueError(f"{error} Nothing was {'changed' if unchanged else 'saved'}.") from None
    finally:
        await channel.close()
    for variable, value in secrets.items():
        home.set_secret(variable, value)
    home.set_channel(name, {"provider": provider, **options})
    if missing:
        listed = "".join(f"- {each}\n" for each in missing)
        say(f"{bot} signs in. Fix these, then check with `retinue doctor`:\n{listed}")
    return bot


@contextmanager
def _interruptible() -> Iterator[None]:
    """The event loop stands still during a prompt, so it cannot be the one to hear Ctrl-C."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


def _prompt(question: str, otherwise: str, hidden: bool = False) -> str:
    with _interruptible():
        value: str = typer.prompt(question, hide_input=hidden) if sys.stdin.isatty() else sys.stdin.readline()
    if not value.strip():
        raise Blocked(f"Not given: {question}; {otherwise}, or run this in a terminal.")
    return value.strip()


async def _pair(runtime: "Runtime", name: str, bot: str) -> None:
    import asyncio

    from retinue.operations.intake.listeners import listen
    from retinue.operations.team import versions

    code = await runtime.write(versions.offer_pairing, name)
    say(f"Connected to {bot}. To become an owner, send it this code in a direct chat within 15 minutes:")
    say(f"\n    {code}\n")
    # A running server may hold the channel's lease instead; then it hears the code, and this only waits.
    listening = asyncio.create_task(listen(runtime, f"connect:{os.getpid()}"))
    try:
        deadline = time.monotonic() + versions.PAIRING_SECONDS
        while not (owner := (await runtime.read(lambda tx: tx.channels.health(name))).paired):
            if time.monotonic() > deadline:
                raise RetinueError("The code has expired; run this again for a new one.")
            await asyncio.sleep(0.3)
        if runtime.channel(name).traits.one_socket:
            await asyncio.sleep(2)  # Only the listener can send the greeting.
    finally:
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)
    named = await runtime.read(lambda tx: tx.voice.speaking("en").identified(owner))
    say(f"{named} is now an owner.")
    await _send_greeting(runtime, owner)


async def _send_greeting(runtime: "Runtime", owner: str) -> None:
    """A running server sends it itself."""
    from retinue.domain.signals import WorkflowRef
    from retinue.operations.messages.outbox import direct_chats
    from retinue.operations.messages.send import deliver

    if is_down(runtime):
        await deliver(runtime, WorkflowRef.thread(direct_chats([owner])[0].thread).workflow)
        say("Run `retinue up`, and tell the bot what you need.")
