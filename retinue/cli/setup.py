"""`setup`: a model, a repository, a chat and a first request, by the commands that do each alone."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from retinue.cli import connect, repositories, tickets
from retinue.cli.terminal import run, say, warn
from retinue.domain.errors import Blocked, RetinueError

if TYPE_CHECKING:
    from retinue.adapters.config import Home
    from retinue.cli.undo import Undo
    from retinue.operations.runtime import Runtime

app = typer.Typer()
SKIP = "none"
PROVIDERS = ("anthropic", "openai", "deepseek", "google")


@app.command()
def setup(
    provider: Annotated[str | None, typer.Option(help=f"Whose model key you have: {', '.join(PROVIDERS)}.")] = None,
    key_file: Annotated[Path | None, typer.Option(metavar="PATH", help="A file that holds the key.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the provider's usual ones.")] = None,
    repo: Annotated[str | None, typer.Option(metavar="PATH_OR_URL", help=f"A repository, or {SKIP}.")] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="Runs its tests; by default it is found.")] = None,
    chat: Annotated[str | None, typer.Option(metavar="PLATFORM", help=f"A platform to connect, or {SKIP}.")] = None,
    base_url: connect.BaseUrl = None,
    settings: connect.Settings = None,
    owner: connect.Owner = None,
    create: connect.Create = None,
    request: Annotated[str | None, typer.Option(metavar="TEXT", help=f"A first request, or {SKIP}.")] = None,
) -> None:
    """Set up a model, a repository and a chat, and make a first request. Run it again to change or add any."""
    from retinue.adapters.config import Home
    from retinue.cli.undo import Undo
    from retinue.operations.admin.doctor import try_sandbox
    from retinue.operations.room.overview import set_up
    from retinue.operations.team import versions

    async def look(runtime: "Runtime") -> dict[str, bool]:
        await runtime.write(versions.adopt_first_file)
        say(f"The sandbox {await try_sandbox(runtime)}.")
        return await runtime.read(set_up)

    home = Home.locate()
    undo = Undo(home)
    chosen: dict[str, str] = {}
    try:
        _begin("The sandbox")
        done = run(look)
        _begin("A model")
        chosen = _choose_model(home, provider, key_file, model, has_one=done["model"])
        _begin("A repository")
        here = "." if Path(".git").exists() and not done["repository"] else SKIP
        if repo := _answer(repo, "Its folder or URL", here, "retinue repo add PATH", _check_source):
            _add_repository(repo, verify, undo)
        _begin("A chat")
        which = f"Which platform: {connect.PLATFORMS.rstrip('.')}"
        if chat := _answer(chat, which, SKIP, "retinue connect PLATFORM", _check_platform):
            connect.add_channel(chat.lower(), None, base_url, settings, owner, create)
    except BaseException as error:
        if undo.possible:
            left = "The home is as it was" if undo.perform() else "Not all was undone, since the home may be in use"
            _stop(error, f"{left}. Run `retinue setup` again.")
        _save(home, chosen)
        _stop(error, f"The answers so far are saved. To finish, run `retinue connect {chat or 'PLATFORM'}`.")
    _save(home, chosen)
    if not (changed := bool(chosen or repo or chat)):
        undo.perform()
    try:
        _begin("A first request")
        if request := _answer(request, "What shall it do", SKIP, 'retinue ask "…" --wait'):
            _ask(request)
    except BaseException as error:
        _stop(error, 'Set-up is finished, but for the first request. Make one with `retinue ask "…" --wait`.')
    if changed or request:
        say("\nSet-up is finished. `retinue up` runs Retinue, and `retinue service install` keeps it running.")
    else:
        say("\nNothing was changed. `retinue setup --help` lists a flag for each answer; `retinue up` runs Retinue.")


def _begin(step: str) -> None:
    # A terminal that is closed at a question must end set-up as Ctrl-C does. Each `run` resets SIGTERM.
    for number in signal.SIGHUP, signal.SIGTERM:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    say(f"\n== {step}")


def _stop(error: BaseException, next_step: str) -> NoReturn:
    if isinstance(error, RetinueError):
        raise RetinueError(f"{error}\n{next_step}") from None
    if not isinstance(error, typer.Exit | typer.Abort | KeyboardInterrupt):
        raise error
    warn(f"\n{next_step}")
    raise typer.Exit(getattr(error, "exit_code", 130)) from None


def _ask(request: str) -> None:
    try:
        tickets.ask(request, wait=True)
    except typer.Exit as ended:
        if ended.exit_code:
            raise


def _answer(
    given: str | None, question: str, default: str, later: str, check: Callable[[str], None] | None = None
) -> str | None:
    """A flag's value, or else what is typed. None skips the step, as does having no terminal to ask at.

    A typo is asked for again, since stopping would lose the earlier answers.
    """
    while True:
        answer = given or (typer.prompt(question, default=default).strip() if sys.stdin.isatty() else SKIP)
        if answer.lower() in (SKIP, "", "n", "no", "skip"):
            say(f"Skipped. For later: {later}")
            return None
        try:
            if check and not given:
                check(answer)
        except RetinueError as error:
            warn(str(error))
        else:
            return answer


def _check_source(source: str) -> None:
    if not (repositories.URL.match(source) or os.path.isdir(os.path.expanduser(source))):  # noqa: PTH111, PTH112
        raise Blocked(f"{source} is not a folder. Give a git repository's folder, its URL, or {SKIP}.")


def _check_platform(name: str) -> None:
    from retinue.adapters import plugins

    plugins.load("channels", name.lower(), f"There is no platform {name};")


def _add_repository(source: str, verify: str | None, undo: "Undo") -> None:
    """A repository whose tests cannot run is added all the same, so it does not end the set-up."""
    shown = repositories.add_and_prove(source, None, {"verify": verify}, undo.edited)
    say(repositories.described(shown))
    if not (shown.proved and shown.proved.runs):
        warn(f"It is added, but its tests did not run. For later: retinue repo add {quote(source)} --verify CMD")


def _choose_model(
    home: "Home", provider: str | None, key_file: Path | None, model: str | None, has_one: bool
) -> dict[str, str]:
    """Try the model with a real turn, and return the variables that hold its key and name."""
    from retinue.adapters.models.names import DEFAULTS, model_name
    from retinue.operations.admin.model_checks import check_models

    chosen = {"RETINUE_MODEL": model} if model else {}
    if provider or key_file or not (has_one or model):
        variable, key = _key(home, provider, key_file)
        chosen[variable] = key
    before = dict(os.environ)
    os.environ.update(chosen)
    try:
        in_use = model_name(home, "pro")
        for variable in chosen.keys() & DEFAULTS.keys():
            if not (model or in_use.startswith(variable.split("_")[0].lower())):
                raise Blocked(f"{in_use} is in use. To change that, add --model {DEFAULTS[variable]['pro']}.")
        say(f"{run(lambda runtime: check_models([home.preset('coder')], runtime))}.")
    except RetinueError as error:
        raise RetinueError(str(error) if chosen else f"{error}\nTo give another key, add --provider NAME.") from None
    finally:
        for variable in chosen:
            del os.environ[variable]
        os.environ.update(before)
    return chosen


def _save(home: "Home", chosen: dict[str, str]) -> None:
    for variable, value in chosen.items():
        home.set_secret(variable, value)
        if (os.environ.get(variable) or value) != value:
            warn(f"This shell's own {variable} overrides the one that was saved. Unset it.")


def _key(home: "Home", provider: str | None, file: Path | None) -> tuple[str, str]:
    from retinue.adapters.config import read_text

    if not (sys.stdin.isatty() or (provider and file)):
        raise Blocked(f"Give --provider and --key-file, put a key in {home.env_file}, or run this in a terminal.")
    provider = (provider or typer.prompt(f"Whose key do you have ({', '.join(PROVIDERS)})")).strip().lower()
    if provider not in PROVIDERS:
        raise Blocked(
            f"Choose one of {', '.join(PROVIDERS)}. For any other, put its key in {home.env_file}, and give --model."
        )
    key = (read_text(file) if file else typer.prompt("The key", hide_input=True)).strip()
    if len(key.split()) != 1:
        raise Blocked("That is not a key. Give the key alone, on one line.")
    return f"{provider.upper()}_API_KEY", key
