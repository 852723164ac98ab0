"""The name that each person's platform last gave for them."""

from sqlalchemy import select

from retinue.adapters import plugins
from retinue.adapters.store.locks import shared
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import names
from retinue.domain.names import cleaned, folded

MAX_BEARERS = 20


class Names(Rows):
    @shared
    def remember(self, identity: str, name: str) -> None:
        """An event without a name, as many are, leaves the last one."""
        if (name := cleaned(name)) and name != self.of(identity):
            self._put(names, {"identity": identity.casefold()}, name=name, folded=folded(name))

    @shared
    def of(self, identity: str) -> str:
        return self._value(names.c.name, identity=identity.casefold()) or ""

    @shared
    def bearers(self, name: str) -> list[str]:
        return list(self.sql.scalars(select(names.c.identity).where(names.c.folded == folded(name)).limit(MAX_BEARERS)))

    @shared
    def platform(self, channel: str) -> str:
        return plugins.titles("channels").get(channel, channel)
