"""The repositories that Retinue knows: adding one to team.yml, and showing how each is set up."""

import os
import re
from collections.abc import Callable

from retinue.adapters.config.editing import with_repository
from retinue.adapters.store import Transaction
from retinue.adapters.workspace import snapshots
from retinue.domain.checks import shown
from retinue.domain.config.repository import Repository
from retinue.domain.config.section import did_you_mean
from retinue.domain.errors import Refused
from retinue.domain.setup import Proved
from retinue.domain.values import Value
from retinue.operations.repositories.environments import Environment
from retinue.operations.repositories.lookup import location, name_of, repository
from retinue.operations.repositories.sources import locate_source
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions


class RepositoryView(Value):
    name: str | None
    """The name in team.yml. None for a repository that was only ever given by its path."""
    url: str
    base: str | None
    prepare: str | None
    verify: str | None
    proved: Proved | None


class RepositoryDetail(RepositoryView):
    found_in: tuple[str, ...]
    """The files from which Retinue chose the commands in `found`."""
    found: tuple[str, ...]
    """Which of `prepare` and `verify` nobody has written."""
    suggested_prepare: str | None
    suggested_verify: str | None
    start: tuple[str, ...]
    protect: tuple[str, ...]
    snapshot_bytes: int
    """The size of its snapshots on this machine."""


def listing(tx: Transaction) -> list[RepositoryView]:
    """Every known repository. It reads only the store, and fetches nothing."""
    named = {name: repository(tx, name) for name in tx.org.team.repositories}
    others = [Repository.model_construct(url=url) for url in tx.repositories.urls() if not name_of(tx, url)]

    def view(name: str | None, found: Repository) -> RepositoryView:
        proved = tx.repositories.of(found.url).proved
        prepare, verify = found.prepare or (proved and proved.prepare), found.verify or (proved and proved.verify)
        commands = {"prepare": prepare and shown(prepare), "verify": verify and shown(verify)}
        return RepositoryView(name=name, url=found.url, base=found.base, proved=proved, **commands)

    return [*(view(name, found) for name, found in named.items()), *(view(None, found) for found in others)]


async def add(
    runtime: Runtime,
    name: str | None,
    url: str,
    settings: dict[str, str],
    on_edit: Callable[[Transaction], None] | None = None,
) -> str:
    """Add a repository to team.yml, and return its name. Adding it again changes the settings that are given.

    `on_edit` is called with the new version in force, if there is one.
    """

    def edited(tx: Transaction) -> tuple[str, str]:
        versions.adopt_own_file(tx)
        chosen = name or name_of(tx, url) or re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")
        if (known := tx.org.team.repositories.get(chosen)) and location(tx.home, known.url) != url:
            raise Refused("NAME_TAKEN", f"team.yml has a repository {chosen}, at {known.url}; pass another --name.")
        return chosen, with_repository(versions.editable(tx), chosen, settings if known else {"url": url, **settings})

    # Nothing is written until the settings are valid and the repository can be read.
    await runtime.write(edited)
    await (await locate_source(runtime, url)).mirror.fetch(settings.get("base"))

    def apply(tx: Transaction) -> str:
        chosen, text = edited(tx)
        before = tx.teams.version()
        if versions.apply(tx, text) != before and on_edit:
            on_edit(tx)
        return chosen

    return await runtime.write(apply)


def resolve(tx: Transaction, name: str, path: str) -> str:
    """The repository that a person typed: a name from team.yml, or else this absolute path."""
    known = tx.org.team.repositories
    if name not in known and not os.path.isdir(path):  # noqa: PTH112
        raise Refused(
            "REPOSITORY_NOT_FOUND",
            f"There is no repository {name}. {did_you_mean(name, known)}See `retinue repo list`.",
        )
    return name if name in known else name_of(tx, path) or path


async def show(runtime: Runtime, name: str, *, prove: bool = False) -> RepositoryDetail:
    known = await runtime.read(lambda tx: tx.org.team.repositories)
    environment = await Environment.of_base(runtime, name)
    if prove:
        await environment.prove(anew=True)
    remembered = await runtime.read(lambda tx: tx.repositories.of(environment.url))
    commands, mirror = environment.commands, environment.commits.mirror
    prepare, verify = (each and shown(each) for each in (commands.prepare, next(iter(commands.checks), None)))
    proved, chosen = (
        remembered.proved,
        {"prepare": not commands.written_prepare and prepare, "verify": commands.found_check},
    )
    kept = map(snapshots.Snapshot.at, (runtime.home.path / "snapshots").glob(f"{mirror.path.stem}-*/"))
    return RepositoryDetail(
        name=name if name in known else None,
        url=environment.url,
        base=environment.commits.work.base_branch,
        prepare=prepare,
        verify=verify,
        proved=proved if proved and (proved.prepare, proved.verify) == (prepare, verify) else None,
        found_in=commands.found.sources,
        found=tuple(key for key, command in chosen.items() if command),
        suggested_prepare=None if commands.written_prepare else remembered.suggested_prepare,
        suggested_verify=None if commands.repository.verify else remembered.suggested_verify,
        start=tuple(map(shown, commands.repository.start)),
        protect=commands.repository.protect,
        snapshot_bytes=sum(snapshot.bytes for snapshot in kept if snapshot),
    )
