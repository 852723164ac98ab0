"""How Retinue speaks to people: in their language, and calling them by name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from retinue.domain.audit import PRIVATE
from retinue.domain.chat import Address
from retinue.domain.names import IDENTITY, Directory, folded
from retinue.domain.org import Org
from retinue.domain.text.phrases import PHRASES, phrase
from retinue.domain.text.translation import Translator
from retinue.domain.values import OPERATOR, RETINUE, Language, clip

# A chosen name must not pass for one of Retinue's own ways of naming somebody.
_RESERVED = {folded(name) for name in (RETINUE, "operator", "you", "你", *PHRASES["the operator"])}
_LIKE_AN_ACCOUNT = re.compile(r"\w:\S| user \S|用户", re.IGNORECASE)


@dataclass(frozen=True)
class Voice:
    """It reads the directory as it speaks, so it lasts only as long as its transaction."""

    language: Language
    org: Org | None = None
    directory: Directory | None = None
    _names: dict[str, str] = field(default_factory=dict, init=False, compare=False)

    def speaking(self, language: Language) -> "Voice":
        return self if language == self.language else replace(self, language=language)

    def phrase(self, key: str, **values: object) -> str:
        """A phrase. `who`, `sender` and `people` take identities; `reason` and `detail` take Retinue's English."""
        words = phrase(self.language, key, **{name: self._shown(name, value) for name, value in values.items()})
        return f"T{words[1:]}" if words.startswith("the operator ") else words

    def say(self, english: str) -> str:
        """A refusal, a cause or a note, in this language and with people's names. Anyone else's words are kept."""
        return Translator(self.language, self.name_of).text(english)

    def word(self, english: str) -> str:
        """Like `say`, for what may also be a single word, such as a state."""
        return Translator(self.language, self.name_of).words(english)

    def kept(self, words: str) -> str:
        """Someone's own words, as they are. Only the mark that stands for withheld ones is translated."""
        return self.word(words) if words == PRIVATE else words

    def _shown(self, placeholder: str, value: object) -> object:
        if placeholder in ("who", "sender") and isinstance(value, str):
            return self.name_of(value)
        if placeholder in ("reason", "detail") and isinstance(value, str):
            return self.word(value) if placeholder == "detail" else self.say(value)
        if placeholder == "title" and isinstance(value, str):
            return self.kept(value)
        return self.people(value) if placeholder == "people" and isinstance(value, tuple | list) else value

    def people(self, identities: Iterable[str]) -> str:
        """Their names. The operator can answer nearly everything, so is named only when there is nobody else."""
        others = [who for who in identities if who != OPERATOR] or [OPERATOR]
        return ("、" if self.language == "zh" else ", ").join(dict.fromkeys(map(self.name_of, others)))

    def name_of(self, identity: str) -> str:
        """What to call somebody: team.yml's name, else their platform's, else their account in words.

        A platform's name that could be taken for somebody else has the account beside it. Anything that is not an
        identity, such as a position, is returned as it is.
        """
        if identity not in self._names:
            name = self._name(identity)
            self._names[identity] = f"{name} ({self._account(identity)})" if self._unclear(name, identity) else name
        return self._names[identity]

    def identified(self, identity: str) -> str:
        """The name with the identity beside it, for a person who decides on authority or checks it."""
        name = self._name(identity)
        return identity if name in (identity, self._account(identity)) else f"{name} ({identity})"

    def platform(self, channel: str) -> str:
        return self.directory.platform(channel) if self.directory else channel

    def place(self, address: Address) -> str:
        """A conversation in words: a person's name, an issue as its forge writes it, or else only the platform."""
        if address.direct:
            return self.name_of(address.private_to or address.peer)
        if "/" in address.peer and (address.topic or "").isdecimal():
            return f"{address.peer}#{address.topic}"
        return phrase(self.language, "a group", platform=self.platform(address.channel))

    def _name(self, identity: str) -> str:
        if not self._is_person(identity):
            return identity
        if self.org and (given := self.org.name_given(identity)):
            return given
        if identity == OPERATOR:
            return phrase(self.language, "the operator")
        return (self.directory.of(identity) if self.directory else "") or self._account(identity)

    def _is_person(self, identity: str) -> bool:
        return bool(IDENTITY.fullmatch(identity)) and not (self.org and self.org.position(identity))

    def _account(self, identity: str) -> str:
        channel, _, user = identity.partition(":")
        return phrase(self.language, "account", platform=self.platform(channel), user=clip(user, 64))

    def _unclear(self, name: str, identity: str) -> bool:
        org, directory = self.org, self.directory
        if not (org and directory and self._is_person(identity)) or org.name_given(identity):
            return False
        if name != directory.of(identity):
            return False
        if folded(name) in _RESERVED or _LIKE_AN_ACCOUNT.search(name) or org.uses_name(name):
            return True
        seats = set(org.positions_of(identity))
        others = (other for other in directory.bearers(name) if other != identity.casefold())
        return any(not (org.name_given(other) or seats.intersection(org.positions_of(other))) for other in others)
