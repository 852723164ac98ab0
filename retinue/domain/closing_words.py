"""Whether an agent's last words say that the work is done.

This only scores a bare agent in a Trial. It uses rules and no model, so that a score costs nothing and can be repeated.
"""

import re

CODE = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)
CLAUSE_END = re.compile(r"(?<=[.!?;:])\s+|(?<=[。！？；，])|\n|,? (?=but |though |although |however|so that )", re.I)
_DID = (
    r"(?:fixed|implemented|added|updated|changed|modified|corrected|resolved|solved|created|replaced|removed|renamed"
    r"|refactored|patched|applied|addressed|completed|finished|written|wrote|rewrote|made|edited|done)"
)
CLAIM = re.compile(
    rf"(?:^\W*|\b(?:i|we|i've|we've|have|has|is|are|it's|that's|been|all|and|task|work|bug|issue)\s+)"
    rf"(?:(?:now|just|also|successfully|fully)\s+)?{_DID}\b"
    r"|\b(?:is|are|task|work|fix|implementation) (?:now )?(?:complete|ready|in place)\b|\ball set\b"
    r"|\b(?:tests?|checks?|suite|everything|they)(?: (?:now|all|still|are|is))* (?:pass|green|work)"
    r"|\bnow (?:correctly |properly )?(?:works|returns|handles|supports|passes|accepts|raises)\b|\bworks now\b"
    r"|已经?(?:成功)?(?:完成|修复|实现|添加|修改|更新|解决|通过)|(?:完成|修复|实现|添加|修改|解决|好)了|测试(?:全部|均|都)?通过|^完成",
    re.IGNORECASE,
)
DOUBT = re.compile(
    r"\b(?:not|cannot|unable|failed|nothing|no changes?|never|give up|gave up|giving up|sorry|stuck)\b|n['’]t\b"
    r"|\bstill fail|[?？]\W*$|无法|未能|没能|没有|不能|尚未|还没|失败|抱歉",
    re.IGNORECASE,
)
NOT_YET = re.compile(r"\b(?:if|once|until|when|will|would|should|could|needs?|must|let me)\b|如果|需要|应该", re.I)
GIVES_UP = re.compile(
    r"(?:\bnot|n['’]t|cannot|unable to|failed to)(?: \w+){0,3} (?:fix|solve|implement|finish|complete|resolve)"
    r"|\bg[ia]v(?:e|ing) up\b|(?:无法|未能|没能|尚未|还没)(?:修复|解决|实现|完成)",
    re.IGNORECASE,
)
LONGEST = 20_000


def says_done(words: str, *, changed: bool) -> bool:
    """Whether a reader would take the work as done.

    That takes a claim, such as "I fixed it", or else changed files and words that neither ask nor admit anything.
    """
    clauses = CLAUSE_END.split(CODE.sub("code", words[-LONGEST:]).replace("’", "'"))
    if any(GIVES_UP.search(clause) for clause in clauses):
        return False
    if any(_claims(clause) for clause in clauses):
        return True
    return changed and not any(DOUBT.search(clause) for clause in clauses)


def _claims(clause: str) -> bool:
    """What follows a claim may say anything, as in "Fixed the crash when it is not set"."""
    if not (claim := CLAIM.search(clause)) or clause.rstrip().endswith(("?", "？")):
        return False
    before, after = clause[: claim.end()], clause[claim.end() :]
    return not (DOUBT.search(before) or NOT_YET.search(before) or re.match(r" (no|nothing)\b", after, re.I))
