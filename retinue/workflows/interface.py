"""The activities that workflows call. `retinue.activities` implements them, so no workflow imports any I/O."""

from abc import ABC, abstractmethod

from temporalio import activity

from retinue.domain.plan import Crash, Due, Pending, Plan, TrialJob, TrialPlan

ALREADY_STOPPED = "The Ticket was stopped."
"""The reason with which `cancel_run` cancels."""


class Activities(ABC):
    # A Ticket's steps. Each stores how it ended, and returns what comes next.

    @activity.defn
    @abstractmethod
    async def take_turn(self, ticket: str) -> Plan:
        """The agent works until it reports or must wait."""

    @activity.defn
    @abstractmethod
    async def check(self, ticket: str) -> Plan:
        """Run the checks on the commit, and deliver it if they pass."""

    @activity.defn
    @abstractmethod
    async def revise_brief(self, ticket: str) -> Plan:
        """Ask the nearest decider to revise the Brief, reassign or give up."""

    @activity.defn
    @abstractmethod
    async def escalate(self, ticket: str) -> Plan:
        """Ask the same of the next orchestrator up."""

    @activity.defn
    @abstractmethod
    async def run_action(self, ticket: str) -> Plan:
        """Run the action that a person has approved, at most once."""

    @activity.defn
    @abstractmethod
    async def merge_children(self, ticket: str) -> Plan:
        """Merge the children's commits and take their receipts."""

    @activity.defn
    @abstractmethod
    async def update_pull_request(self, ticket: str) -> Plan:
        """Link the request's other pull requests, and merge the base in if that conflicts."""

    # Local activities, which only touch the store.

    @activity.defn
    @abstractmethod
    async def next_step(self, ticket: str) -> Plan:
        """Make every move that needs only the store, and say what comes next."""

    @activity.defn
    @abstractmethod
    async def read_pending(self, workflow: str) -> Pending:
        """Say which children are to be started, and whether messages are to be sent."""

    @activity.defn
    @abstractmethod
    async def record_crash(self, crash: Crash) -> Plan:
        """Count a step's crash, and say whether it is tried again."""

    @activity.defn
    @abstractmethod
    async def record_fault(self, crash: Crash) -> Plan | None:
        """Block a Ticket whose next step cannot be worked out, and ask the owners. No Plan if even that fails."""

    @activity.defn
    @abstractmethod
    async def stop_ticket(self, ticket: str) -> None:
        """Store the operator's request to stop a Ticket."""

    @activity.defn
    @abstractmethod
    async def evaluate(self, workflow: str) -> Pending:
        """Decide on a Thread's new messages, up to the first that needs a model."""

    @activity.defn
    @abstractmethod
    async def fall_due(self, due: Due) -> None:
        """Open a schedule's Ticket, or send the heartbeat."""

    @activity.defn
    @abstractmethod
    async def advance_trial(self, trial: str) -> TrialPlan:
        """Open a Trial's next Tickets, and say which jobs are due."""

    @activity.defn
    @abstractmethod
    async def stop_trial(self, trial: str) -> None:
        """Store the operator's request to stop a Trial."""

    # The rest.

    @activity.defn
    @abstractmethod
    async def do_trial_job(self, job: TrialJob) -> None:
        """Read a repository's history, prove a task, or grade a candidate's work."""

    @activity.defn
    @abstractmethod
    async def assess(self, workflow: str) -> None:
        """Ask a model what a Thread's next message is, or what its voice note says."""

    @activity.defn
    @abstractmethod
    async def send_messages(self, workflow: str) -> float | None:
        """Send a workflow's stored messages. Returns the seconds after which to try the rest again."""

    @activity.defn
    @abstractmethod
    async def cancel_run(self, workflow: str) -> None:
        """Ask Temporal to cancel the calling run. A workflow cannot ask that for itself."""

    @activity.defn
    @abstractmethod
    async def reconcile(self) -> None:
        """Wake every workflow that has work in the store and has not been signalled."""
