"""A turn's repository: loading the commits, storing new ones, and the tools that act on them."""

from dataclasses import replace

from retinue.activities.lease import Lease
from retinue.adapters.sandbox.policy import WORK
from retinue.adapters.store import Transaction
from retinue.adapters.workspace import Edits, Project
from retinue.adapters.workspace.places import InRepository
from retinue.adapters.workspace.view import State
from retinue.domain.checks import shown
from retinue.domain.deciders import union
from retinue.domain.errors import Refused
from retinue.domain.inputs import Input
from retinue.domain.review import Reviewing
from retinue.domain.setup import Proved
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE, clip_middle
from retinue.domain.warnings import FOR_THE_AGENT, worded
from retinue.operations.messages.timeline import log
from retinue.operations.repositories import review_material
from retinue.operations.repositories.commits import catch_up, folder, load_commits, move_if_rewritten
from retinue.operations.repositories.conventions import commit_convention, pull_template
from retinue.operations.repositories.environments import Environment
from retinue.operations.repositories.instructions import repository_instructions
from retinue.operations.tickets import steps, task_queues
from retinue.operations.tickets.lifecycle import note
from retinue.operations.tools.catalog import ProposeSetup


class TurnRepository:
    def __init__(self, lease: Lease, environment: Environment) -> None:
        self._lease = lease
        self.environment = environment
        self.commits = environment.commits
        self.warned = False
        """Whether the agent has been given a warning to read since this was last cleared."""

    @classmethod
    async def gather(cls, lease: Lease) -> "TurnRepository | None":
        """Load the Ticket's own commits, what another machine left unfinished, and what people have pushed."""
        runtime, ticket = lease.runtime, lease.ticket
        if not (commits := await load_commits(runtime, ticket)):
            return None
        # The files in its own workspace are newer than any stored edits, as long as they are there.
        here = ticket.workspace if State.of(folder(runtime, ticket.workspace)).at else ""
        stored = await runtime.read(lambda tx: tx.edits.from_another_workspace(ticket.id, here))
        if stored and stored.parent and stored.commit:
            await commits.take(Edits(stored.parent, stored.commit, stored.data))
        news = await catch_up(ticket, commits)
        gathered = cls(lease, await Environment.of(runtime, ticket, commits))
        # Pruning took the bundle with the preview, and children and other workers will need it again.
        unstored = ticket.pruned_at and commits.work.changed and not commits.work.preview
        if commits.work != ticket.work or unstored:
            await gathered._store(news, chosen="" if ticket.work else gathered.environment.summary())
        if ticket.reviewing and not ticket.reviewing.commit:
            await gathered._begin_review(ticket.reviewing)
        return gathered

    @property
    def project(self) -> Project:
        return replace(self.environment.project, tell=self._tell)

    async def instructions(self) -> tuple[str, str]:
        """What the agent is told of the repository, and the repository's own rules."""
        environment = self.environment
        known = await environment.runtime.read(lambda tx: tx.repositories.of(environment.url))
        facts = prompts.repository(environment.commands, self.commits.work.base_branch, known)
        return facts, await repository_instructions(self.commits.mirror, environment.trusted)

    async def conventions(self) -> str:
        mirror, trusted = self.commits.mirror, self.environment.trusted
        template = await pull_template(mirror, trusted) if self.commits.source.forge else ""
        return prompts.conventions((await commit_convention(mirror, trusted)).subjects, template)

    async def diff(self, files: InRepository, path: str | None, page: int) -> str:
        await files.commit()
        paths = [path.replace("\0", "").removeprefix(f"{WORK}/")] if path else []
        since = reviewing.since if (reviewing := self._lease.ticket.reviewing) else None
        return await self.commits.page(page, *paths, since=since, numbered=reviewing is not None)

    async def _begin_review(self, reviewing: Reviewing) -> None:
        lease = self._lease
        reviewing, material = await review_material.gather(lease.runtime, lease.ticket, reviewing, self.commits)

        def store(tx: Transaction) -> Ticket:
            note(tx, lease.ticket, material)
            return tx.tickets.save(tx.tickets.get(lease.ticket.id).but(reviewing=reviewing))

        lease.ticket = await lease.write(store)

    async def keep(self, edits: Edits) -> Project:
        before = self.commits.work
        try:
            await self.commits.take(edits)
            if self.commits.work != before:
                new = [each for each in self.commits.work.warnings if each not in before.warnings]
                unseen = [each for each in new if each.kind in FOR_THE_AGENT]
                await self._store(prompts.warned(unseen) if unseen else None, warnings=list(worded("en", new)))
                self.warned |= bool(unseen)
            else:
                await self._lease.write(task_queues.keep_edits, self._lease.ticket.id, None)
        except BaseException:
            self.commits.work = before
            raise
        return await self._current()

    async def merge_base(self, files: InRepository) -> str:
        await files.commit()
        commits = self.commits
        await commits.fetch()
        base = commits.work.base_branch or "base"
        if not (news := await move_if_rewritten(self._lease.ticket, commits)):
            if await commits.mirror.descends(commits.work.head, commits.base_tip):
                return f"Your files already have the latest {base}."
            news = prompts.base_merged(base, await commits.merge(commits.base_tip, f"Merge {base}"))
        await self._store()
        await files.follow(await self._current())
        return news

    async def propose(self, files: InRepository, proposal: ProposeSetup) -> str:
        """Try an agent's `prepare` or `verify` on the base, and use it for this Ticket if it runs.

        A proposal adds to what works. It replaces only a `prepare` that Retinue found and has seen fail.
        """
        environment, prepare, check = (
            self.environment,
            (proposal.prepare or "").strip(),
            (proposal.verify or "").strip(),
        )
        commands, setup = environment.commands, environment.commands.setup
        if not (prepare or check):
            raise Refused(proposal.invalid, "Give `prepare`, `verify` or both.")
        if prepare and commands.written_prepare:
            raise Refused("PERMISSION_DENIED", "A person wrote `prepare`. Fix the repository so that it works, or ask.")
        if prepare:
            found = commands.found.prepare
            plain = environment.with_setup(setup.but(proposed_prepare=None))
            adds = found and found not in prepare and not (await plain.try_on_base(None)).setup_failure
            setup = setup.but(proposed_prepare=f"({found}) && {prepare}" if adds else prepare)
        setup = setup.but(proposed_checks=union(setup.proposed_checks, [check]))
        proved = await environment.with_setup(setup).try_on_base(check or None)
        if not proved.runs:
            raise Refused("SETUP_FAILED", f"On the base commit, {_told(proved)}")

        def store(tx: Transaction) -> Ticket:
            ticket = tx.tickets.get(self._lease.ticket.id)
            log(tx, ticket, "set up", "\n".join(["as proposed", *map(shown, filter(None, [prepare, check]))]))
            return tx.tickets.save(ticket.but(setup=setup))

        await files.commit()
        self._lease.ticket = await self._lease.write(store)
        self.environment = self.environment.with_setup(setup)
        await files.follow(self.project)
        return f"Taken, for this Ticket. On the base commit, {_told(proved)}"

    async def _current(self) -> Project:
        """Rebuild the environment and return its project, since a newer base may be prepared in another way."""
        environment = await Environment.of(self._lease.runtime, self._lease.ticket, self.commits)
        self.environment = environment
        return self.project

    async def _store(self, news: str | None = None, *, chosen: str = "", warnings: list[str] | None = None) -> None:
        id, bundle, work = self._lease.ticket.id, await self.commits.bundle(), self.commits.work

        def store(tx: Transaction) -> Ticket:
            task_queues.keep_edits(tx, id, None)
            ticket = steps.keep_work(tx, id, work, bundle, news)
            if chosen:
                log(tx, ticket, "set up", chosen, by=RETINUE)
            for warning in filter(None, warnings or ()):
                log(tx, ticket, "warning", warning, by=RETINUE)
            return ticket

        self._lease.ticket = await self._lease.write(store)

    async def _tell(self, text: str) -> None:
        entry = Input(kind="notice", sender=RETINUE, text=text)
        await self._lease.write(lambda tx: tx.inputs.add(self._lease.ticket.id, entry))


def _told(proved: Proved) -> str:
    result = proved.setup_failure or proved.result
    output = f"\n{clip_middle(result.output, 3000)}" if result and not result.passed else ""
    return f"{'' if proved.setup_failure else 'it '}{proved.verdict}.{output}"
