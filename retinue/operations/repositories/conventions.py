"""How a repository wants its commits and pull requests. It is read from a commit that no agent wrote."""

from retinue.adapters.git import Mirror
from retinue.adapters.git.command import UNSIGNED, Committer
from retinue.adapters.git.delivery import Stamp
from retinue.domain.text import commit_messages, descriptions
from retinue.domain.text.commit_messages import Convention
from retinue.domain.ticket import Ticket
from retinue.operations.repositories.lookup import location
from retinue.operations.repositories.sources import RepositorySource, with_retries
from retinue.operations.runtime import Runtime

COMMITS_READ = 20


async def commit_convention(mirror: Mirror, commit: str) -> Convention:
    fields = "%(trailers:key=Signed-off-by,keyonly,separator=%x20)%x00%an%x00%s"
    rows = (line.split("\0", 2) for line in await mirror.log(fields, f"-{COMMITS_READ}", "--no-merges", commit))
    # Bots that update dependencies have habits of their own, and can outnumber the people.
    return Convention.of([(subject, bool(signed)) for signed, name, subject in rows if not name.endswith("[bot]")])


async def pull_template(mirror: Mirror, commit: str) -> str:
    path = descriptions.template_among((await mirror.files(commit)).paths)
    return (await mirror.read(commit, path, descriptions.TEMPLATE_CHARACTERS) if path else None) or ""


async def stamp_for(runtime: Runtime, ticket: Ticket, source: RepositorySource, convention: Convention) -> Stamp:
    settings = source.repository.commits
    author = settings.written_author or (await with_retries(source.forge.author) if source.forge else UNSIGNED.author)
    key = settings.signing_key
    if key and settings.signing_format == "ssh":
        key = location(runtime.home, key)
    signs_off = convention.signed_off if settings.sign_off is None else settings.sign_off
    trailers = commit_messages.trailers(ticket, author if signs_off else None)
    return Stamp(Committer(author, key, settings.signing_format), trailers)
