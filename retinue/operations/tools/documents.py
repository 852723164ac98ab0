"""The organisation's documents, across all providers and within the caller's scope."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from itertools import chain, zip_longest
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown
from retinue.adapters.documents import load_provider
from retinue.adapters.documents.base import Document, Provider, absent
from retinue.domain.config.section import quoted
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.scope import Caller
from retinue.domain.values import Value, clip
from retinue.operations.acts import RemoteAct, audit
from retinue.operations.runtime import Runtime

BODY_CHARACTERS = 50_000
TIMEOUT_SECONDS = 120

Result = TypeVar("Result")


def _one_line(text: str) -> str:
    if not (line := " ".join(text.replace("\0", " ").split())):
        raise ValueError("it must not be blank")
    return line


Name = Annotated[str, Field(min_length=1, max_length=500)]
Line = Annotated[str, Field(max_length=200), AfterValidator(_one_line)]
Body = Annotated[str, Field(max_length=BODY_CHARACTERS)]
Limit = Annotated[int, Field(ge=1, le=200)]


class Documents(Value):
    documents: tuple[Document, ...]
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [str(each.but(version=None)) for each in self.documents] or ["No documents."]
        return "\n".join((*lines, *self.warnings))


class ListDocuments(RemoteAct):
    """List the team documents you can see."""

    name = "team_doc_list"
    provider: Name | None = None
    limit: Limit = 50

    async def run(self, runtime: Runtime, caller: Caller) -> Documents:
        return _merge(caller, self.limit, *await _query_providers(runtime, self.provider, lambda each: each.list()))


class SearchDocuments(RemoteAct):
    """Find team documents that contain a word or phrase."""

    name = "team_doc_search"
    query: Line
    provider: Name | None = None
    limit: Limit = 20

    async def run(self, runtime: Runtime, caller: Caller) -> Documents:
        return _merge(
            caller, self.limit, *await _query_providers(runtime, self.provider, lambda each: each.search(self.query))
        )


class ReadDocument(RemoteAct):
    """Read a team document, with its version."""

    name = "team_doc_read"
    doc_id: Name
    provider: Name | None = None

    async def run(self, runtime: Runtime, caller: Caller) -> Document:
        (found, *others), failures = await _find(runtime, caller, self.doc_id, self.provider)
        warnings = [str(failure) for failure in failures]
        if others:
            warnings.append(f"This id is also in {_names(others)}; name the provider to read another.")
        if len(found.body or "") > BODY_CHARACTERS:
            warnings.append(f"Only the first {BODY_CHARACTERS:,} characters are shown.")
        return found.but(body=clip(found.body or "", BODY_CHARACTERS), warning=" ".join(warnings) or None)


class CreateDocument(RemoteAct):
    """Create a team document in Markdown; with teamId, only that team and those above it see it."""

    name = "team_doc_create"
    writes = True
    provider: Name
    title: Line
    body: Body = ""
    team_id: Name | None = None

    async def run(self, runtime: Runtime, caller: Caller) -> Document:
        caller.require_public("write documents")
        if not _visible(caller, None):
            raise Refused("OUT_OF_SCOPE", "Writing documents takes an unrestricted position. Ask an owner for one.")
        if self.team_id and not (caller.org.is_node(self.team_id) and _visible(caller, self.team_id)):
            raise Refused("OUT_OF_SCOPE", f"{quoted(self.team_id)} is not your team or one below it. Name one that is.")
        async with _opened(runtime, self.provider) as provider:
            made = await provider.create(self.title, self.body, self.team_id, caller.name)
        await runtime.write(audit, caller, "doc_create", f"{self.provider} {made.id}")
        return made.but(provider=self.provider)


class UpdateDocument(RemoteAct):
    """Replace a team document's title or whole body; pass the version you read as expectedVersion."""

    name = "team_doc_update"
    writes = True
    doc_id: Name
    provider: Name | None = None
    title: Line | None = None
    body: Body | None = None
    expected_version: Name | None = None

    async def run(self, runtime: Runtime, caller: Caller) -> Document:
        caller.require_public("write documents")
        if self.title is None and self.body is None:
            raise Refused(self.invalid, "There is nothing to change. Give a title, a body or both.")
        found, failures = await _find(runtime, caller, self.doc_id, self.provider)
        if len(found) > 1:
            raise Refused("AMBIGUOUS_DOCUMENT", f"{quoted(self.doc_id)} is in {_names(found)}. Name the provider.")
        if failures:
            raise Refused("AMBIGUOUS_DOCUMENT", f"This id may be elsewhere too, so name the provider. {failures[0]}")
        seen = found[0]
        if self.body is not None and len(seen.body or "") > BODY_CHARACTERS:
            reason = "It is longer than can be read from here, so a new body would drop its end. Edit it at its source."
            raise Refused("DOCUMENT_TOO_LARGE", reason)
        async with _opened(runtime, seen.provider) as provider:
            made = await provider.update(seen, self.title, self.body, self.expected_version, caller.name)
        renamed = f" (was {seen.id})" if made.id != seen.id else ""
        await runtime.write(audit, caller, "doc_update", f"{seen.provider} {made.id}{renamed}")
        return made.but(provider=seen.provider)


DOCUMENT_ACTS: tuple[type[RemoteAct], ...] = (
    ListDocuments,
    SearchDocuments,
    ReadDocument,
    CreateDocument,
    UpdateDocument,
)


async def check_provider(runtime: Runtime, name: str) -> str:
    async with _opened(runtime, name) as provider:
        return await provider.check()


def _visible(caller: Caller, tag: str | None) -> bool:
    if caller.owner:
        return True
    position = caller.org.position(caller.position or "")
    if position is None or position.restricted:
        return False
    return tag is None or caller.org.under(tag, caller.org.node_of(position.id))


def _merge(caller: Caller, limit: int, answers: dict[str, Sequence[Document]], failures: list[Refused]) -> Documents:
    lists = (
        [each.but(provider=name) for each in found if _visible(caller, each.team_id)] for name, found in answers.items()
    )
    # In turns, so that one large provider cannot crowd out the rest.
    merged = [each for each in chain.from_iterable(zip_longest(*lists)) if each]
    warnings = [f"Skipped {failure}" for failure in failures if failure.code != "DOCUMENTS_UNSUPPORTED"]
    if len(merged) > limit:
        warnings.append(f"{len(merged) - limit} more are not shown; search, or raise the limit.")
    return Documents(documents=tuple(merged[:limit]), warnings=tuple(warnings))


async def _find(runtime: Runtime, caller: Caller, id: str, name: str | None) -> tuple[list[Document], list[Refused]]:
    answers, failures = await _query_providers(runtime, name, lambda provider: provider.get(id))
    found = [each.but(provider=name) for name, each in answers.items() if each and _visible(caller, each.team_id)]
    if not found:
        raise failures[0] if failures else absent(id)
    return found, failures


async def _query_providers(
    runtime: Runtime, name: str | None, question: Callable[[Provider], Awaitable[Result]]
) -> tuple[dict[str, Result], list[Refused]]:
    """Ask the named provider, or all at once. It fails only if none answers."""

    async def query(name: str) -> Result | Refused:
        try:
            async with _opened(runtime, name) as provider:
                return await question(provider)
        except Refused as refusal:
            return refusal

    names = [name] if name else _configured(runtime)
    results = await asyncio.gather(*map(query, names))
    answers = {name: result for name, result in zip(names, results, strict=True) if not isinstance(result, Refused)}
    failures = [result for result in results if isinstance(result, Refused)]
    if not answers:
        raise Refused(failures[0].code, " ".join(dict.fromkeys(map(str, failures))))
    return answers, failures


@asynccontextmanager
async def _opened(runtime: Runtime, name: str) -> AsyncIterator[Provider]:
    if name not in (known := _configured(runtime)):
        raise Refused("PROVIDER_UNKNOWN", f"There is no document provider {quoted(name)}. Use: {', '.join(known)}.")
    unsure = "If this was a write, read the document before you repeat it."
    try:
        settings = runtime.home.settings().documents[name]
        kind = await asyncio.to_thread(load_provider, name, settings.provider)
        with closing(kind(name, settings.options, runtime.home)) as provider:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                yield provider
    except Refused:
        raise
    except TimeoutError:
        raise Refused("OUTCOME_UNKNOWN", f"{name}: no answer in {TIMEOUT_SECONDS} seconds. {unsure}") from None
    except OutcomeUnknown as error:
        raise Refused("OUTCOME_UNKNOWN", f"{name}: {error} {unsure}") from None
    except (RetinueError, ChannelError, OSError) as error:
        raise Refused("PROVIDER_FAILED", f"{name}: {error}") from None
    except (KeyError, TypeError, ValueError) as error:
        reason = f"{name}: its answer was not understood ({type(error).__name__}). Check its entry in retinue.yml."
        raise Refused("PROVIDER_FAILED", f"{reason} {unsure}") from error


def _configured(runtime: Runtime) -> list[str]:
    try:
        names = list(runtime.home.settings().documents)
    except RetinueError as error:
        raise Refused("PROVIDER_FAILED", str(error)) from None
    if not names:
        raise Refused("NO_DOCUMENTS", "No document provider is set up. An owner can add documents: to retinue.yml.")
    return names


def _names(documents: Sequence[Document]) -> str:
    return " and ".join(each.provider for each in documents)
