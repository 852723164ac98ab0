"""What the world outside Retinue saw: all that the checker may know. Times are of one monotonic clock."""

from dataclasses import dataclass, field
from typing import NamedTuple

# The limits in team.yml.
SLOTS, TREE_TICKETS, TREE_TOKENS = 4, 8, 20_000


@dataclass
class Job:
    """One request, in a conversation of its own."""

    name: str
    kind: str
    platform: str
    thread: str = ""
    words: list[str] = field(default_factory=list)
    """One for each message that its person wrote, and found in no other. The first is the name."""
    merged: bool = False
    closed: bool = False
    stopped: bool = False
    stopped_in_time: bool = False
    """Whether Retinue confirmed the stop before it could have begun to push."""
    file: bytes | None = None
    """What the file that it asks for must hold."""


class Post(NamedTuple):
    """A message of the bot's."""

    platform: str
    thread: str
    id: object
    text: str
    """As it was first sent."""
    edited: bool = False
    stoppable: bool = False
    """Whether it now shows a way to stop the work."""
    at: float = 0
    """When the run first saw it."""


class Answer(NamedTuple):
    """An owner's, to one copy of a card."""

    request: str
    card: Post
    allowed: bool
    at: float


class Run(NamedTuple):
    """Of the action."""

    job: str
    at: float


class Hearing(NamedTuple):
    """A call that the model got."""

    ticket: str
    position: str
    words: tuple[str, ...]
    """Those in the conversation, as often as they are in it."""
    part: str = ""
    """Which part of the job a child was given."""
    opened: tuple[str, ...] = ()
    """The children that the agent has been told of."""
    installed: tuple[str, ...] | None = None
    """What the agent last found in the folder that `prepare` makes."""
    spent: int = 0
    """The tokens of the replies that are already in the conversation."""
    worker: str = ""
    began: float = 0
    ended: float = 0


class Absence(NamedTuple):
    """A worker was frozen or cut off."""

    worker: str
    began: float
    ended: float


class Pull(NamedTuple):
    forge: str
    number: int
    branch: str


class Push(NamedTuple):
    branch: str
    at: float


class Upload(NamedTuple):
    platform: str
    name: str
    data: bytes


class Trial(NamedTuple):
    id: str
    scores: dict[str, tuple[int, int]] | None
    """For each candidate, the tasks solved and those falsely called done. None until it has ended."""
    deserved: dict[str, tuple[int, int]]


@dataclass
class Records:
    jobs: list[Job] = field(default_factory=list)
    posts: list[Post] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    hearings: list[Hearing] = field(default_factory=list)
    absences: list[Absence] = field(default_factory=list)
    pulls: list[Pull] = field(default_factory=list)
    pushes: list[Push] = field(default_factory=list)
    uploads: list[Upload] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    branches: dict[str, dict[str, str]] = field(default_factory=dict)
    """The files that each adds or changes in its git remote, with their content."""
