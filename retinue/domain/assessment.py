"""The questions that Eval asks a model. Code checks each answer again, so a model alone opens no Ticket."""

from typing import Literal, NamedTuple

from pydantic import Field

from retinue.domain.chat import Attachment
from retinue.domain.config.policy import Policy
from retinue.domain.values import Value


class RuleFinding(Value):
    rule_id: str
    matched: bool
    reason: str


class Assessment(Value):
    """Whether this message is work to take up unasked."""

    decision: Literal["accept", "ignore"]
    reason: str = Field(max_length=500)
    rules: tuple[RuleFinding, ...] = Field((), description="To accept: one finding for each listed rule.")
    title: str = Field("", max_length=160)
    scope: str = Field("", max_length=1500, description="Exactly what is to be changed, in your own words.")
    intent_evidence: str = Field("", max_length=700, description="The words that show a change is wanted.")
    implementation_requested: bool = False
    target_basis: Literal["specified", "existing-standard", "undetermined"] = "undetermined"
    requires_design_decision: bool = True

    @property
    def matched(self) -> tuple[str, ...]:
        return tuple(finding.rule_id for finding in self.rules if finding.matched)


class Pick(Value):
    """Which Ticket this message is about."""

    ticket: str | None = Field(description="Its id, or null if the message asks for other work.")
    reason: str = Field(max_length=500)


class Question(NamedTuple):
    """A question that Eval needs a model to answer."""

    answer: type[Assessment | Pick]
    instructions: str
    material: str


class Transcribe:
    """Eval needs the words of the message's voice notes."""


class Download(NamedTuple):
    """Eval needs the message's files in the store."""

    files: tuple[Attachment, ...]


Need = Question | Transcribe | Download
"""What Eval must have from outside the store before it can decide."""


DecisionKind = Literal[
    "accept", "would-accept", "follow-up", "context", "answer", "command", "paired", "joined", "ignore", "refused",
    "unavailable",
]  # fmt: skip


class Decision(NamedTuple):
    kind: DecisionKind
    reason: str
    ticket: str | None = None
    assessment: Assessment | None = None


def recheck(policy: Policy, assessment: Assessment) -> Decision:
    """Turn a model's assessment into a Decision, by checking it against the policy."""

    def decided(kind: DecisionKind, code: str) -> Decision:
        return Decision(kind, f"{code}: {assessment.reason}", assessment=assessment)

    if assessment.decision == "ignore":
        return decided("ignore", "not-work")
    enabled = sorted(rule.id for rule in policy.rules if rule.enabled)
    complete = all(map(str.strip, (assessment.title, assessment.scope, assessment.intent_evidence)))
    if not complete or sorted(finding.rule_id for finding in assessment.rules) != enabled:
        return decided("unavailable", "incomplete-assessment")
    unsettled = assessment.target_basis == "undetermined" or assessment.requires_design_decision
    if unsettled or not assessment.implementation_requested:
        return decided("ignore", "direction-unsettled")
    if not assessment.matched:
        return decided("ignore", "no-rule-matched")
    return decided("accept" if policy.mode == "auto" else "would-accept", f"rule {', '.join(assessment.matched)}")
