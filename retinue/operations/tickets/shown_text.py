"""Making an agent's words and a command's output fit to show: no secrets, and no control codes."""

from contextlib import suppress

from retinue.adapters.secrets import SECRET_NAME, SHORTEST, redact, spellings
from retinue.adapters.store import Transaction
from retinue.domain.errors import RetinueError
from retinue.domain.live import inert

TELLING = 4
"""The fewest characters of a secret that are worth hiding where a text is cut."""


class Blanker:
    """The sandbox is given no secrets, but a command may print one that it found in a file."""

    def __init__(self, tx: Transaction) -> None:
        team = tx.org.team
        named = {name for action in team.actions.values() for name in action.env}
        with suppress(RetinueError):  # A typo in retinue.yml must not end a turn.
            named |= tx.home.settings().variables()
        named |= {name for each in team.repositories.values() for name in (*each.secrets.prepare, *each.secrets.verify)}
        self._names = {
            spelling: name
            for name, value in tx.home.environment().items()
            if len(value) >= SHORTEST and (name in named or SECRET_NAME.search(name))
            for spelling in spellings(value)
        }

    def whole(self, text: str) -> str:
        text = inert(text)
        for spelling in sorted(self._names, key=len, reverse=True):
            text = text.replace(spelling, f"[{self._names[spelling]}]")
        return redact(text, {})

    def part(self, text: str) -> str:
        """The same for the end of a text that is still growing, which may begin or end inside a secret."""
        text = self.whole(text)
        for spelling in self._names:
            sizes = range(len(spelling) - 1, TELLING - 1, -1)
            text = text.removesuffix(next((spelling[:size] for size in sizes if text.endswith(spelling[:size])), ""))
            text = text.removeprefix(
                next((spelling[-size:] for size in sizes if text.startswith(spelling[-size:])), "")
            )
        return text
