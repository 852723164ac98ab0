"""Reading a free-text reply to a card, and accepting it as an answer only when its meaning is clear.

In a conversation, most words are not an answer. A message settles a card only if it opens with a listed form, and
nothing after that takes it back. Otherwise the person is asked: a question costs them one press, and a wrong guess
costs their trust.
"""

import re

from retinue.domain.answers import handing_on, head_and_note, labels, open_choices, typed_answer
from retinue.domain.deciders import SETTING
from retinue.domain.request import Answer, Choice, Request
from retinue.domain.text.phrases import PHRASES


def _any(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(forms))


def _anywhere(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}")


_IT = r"(?: (?:it|this|that)(?: one| task)?)?"
_STOP = _any(
    rf"(?:no )?(?:just |let's |lets )?(?:stop|abort|cancel|give up|abandon|quit){_IT}(?: now| here)?",
    r"(?:forget|drop|kill) (?:it|this|that)|never ?mind|stop (?:re)?trying",
    rf"(?:don't|dont|do not) (?:retry|try again){_IT}",
    r"no (?:more )?retr(?:y|ies)|(?:that's )?enough",
    r"(?:那就|就)?(?:放弃|算了|停止|停下|停|取消|终止|中止)[吧了]?|(?:别|不要|不用)再?(?:重试|试|做|继续)了?|不(?:用|做|试)了",
)
_CONTINUE = r"go on|go ahead|continue|carry on|keep going|proceed|继续吧?"
_YES = r"yes|yep|yeah|是|是的|对"
_OK = r"ok|okay|sure|allow|好|好的|可以|行|同意"
_NO = r"no|nope|不|不行|否"

FORMS: dict[str, re.Pattern[str]] = {
    "accept": _any(
        _YES,
        _OK,
        rf"accepted|(?:i'm |im |i am )?(?:on|working on) it|will do|got it|i'll (?:do|take){_IT}",
        r"收到|我来|我来做|我来处理|没问题|在做了|马上做|马上处理",
    ),
    "done": _any(
        r"(?:(?:it|this|that|everything|the (?:task|work|job))(?:'s| is| has been) |its )?(?:all |now )?"
        r"(?:done|finished|completed?)(?: now| by hand| by phone)?",
        r"(?:i|we)(?:'ve| have)? (?:done|did|finished|completed) (?:it|this|the (?:task|work|job))",
        # Handing the work over says as much, but "it is in the queue" does not.
        r"(?:it is|it's|they are|they're) (?:now )?(?:in|on) the (?:shared |team )?(?:drive|folder|wiki|repo)",
        r"(?:我|任务|工作)?(?:都|全部)?(?:已|已经)?(?:完成|做完|做好|弄好|办好|搞定|处理完|处理好)[了啦]?",
    ),
    "reject": _any(
        _NO,
        rf"deny|rejected|declined?|(?:i )?(?:can't|cant|cannot|can not|won't) (?:do|take){_IT}",
        r"拒绝|(?:这个)?我?(?:做不了|干不了|做不到|完成不了|无法完成|接不了)",
    ),
    "retry": _any(
        _CONTINUE, rf"allow|(?:retry{_IT}|try{_IT} again)(?: now)?|one more try", r"(?:重试|再试|再来)(?:一次|一下)?吧?"
    ),
    "deliver": _any(rf"deliver{_IT}(?: anyway| as is)?|ship it(?: anyway| as is)?", r"(?:直接|照样|仍然)?交付吧?"),
    "give up": _any(_NO, "deny", _STOP.pattern),
    "go on": _any(_YES, _OK, _CONTINUE),
    "stop": _any(_NO, "deny", _STOP.pattern),
    "it ran": _any(_YES, r"it did|it did run|执行了|已经执行了?"),
    "it did not run": _any(r"no|nope|it didn't(?: run)?|it did not|否|没有|没有?执行"),
    "allow": _any(_YES, _OK),
    "deny": _any(_NO),
}
"""For each choice, the whole clauses that mean it, besides its button's own words."""
PRAISE = _any(r"allow|lgtm|looks good(?: to me)?|approved?|accepted|通过|验收通过")
"""Clauses that mean `done` in a review of someone else's work."""
COURTESY = _any(r"ok|okay|yes|please|pls|thanks|thank you|sorry|hi|好|好的|嗯|谢谢|抱歉|不好意思")
INSTRUCTION = _any(
    r"(?:retry|try again) (?:with|using|on|from) \S",
    r"use \S|try (?:\w+ing|with|the) \S|switch to \S",
    r"(?:fix|add|install|run|change|update|upgrade|replace|rename|pin) (?:the|an?) \S",
    r"(?:skip|ignore|remove|revert|restart|rerun|increase|raise|lower|mock) the (?:\S+ ){0,2}"
    r"(?:tests?|checks?|steps?|files?|cache|server|timeout|limit|import|dependency|warnings?)\b",
    r"(?:改用|换用|换成|改成|试试用)\s*\S",
)
"""The first words of a message that tells the next attempt what to do."""

STOPPING = _anywhere(
    r"stop\w*|abort\w*|cancel\w*|giv\w+ (?:it |this )?up|abandon\w*|quit|halt|enough|forget|never ?mind|pointless"
    r"|(?:drop|kill|leave|scrap|skip) (?:it|this|that)|not worth|no (?:more|need|point|longer)|not needed|myself"
    r"|(?:don't|dont|do not|no|not|never) (?:\w+ )?(?:retr\w+|try|bother|continue|go on|want)|(?:don't|dont)$",
    r"放弃|算了|停|取消|终止|中止|够了|不用|不需要|不必|没必要|(?:别|不要?)再?(?:重试|试|做|继续|弄|搞|管)|我自己",
)
QUALIFIER = _anywhere(
    r"no|nope|not|never|nothing|none|neither|cannot|unable|\w+n't|(?:do|ca|wo|did|is|have|has|does|could)nt"
    r"|but|except|however|though|although|unless|if|when|once|until|after|before|only|apart|besides|without|instead"
    r"|almost|nearly|mostly|partly|partial\w*|half\w*|part|first|so far|for now|today|tonight|yet|still|rest|remain\w*"
    r"|left|pending|todo|to do|to go|wip|progress|working|start\w*|need\w*|missing|wait\w*|hold|stuck|block\w*|fail\w*"
    r"|broke\w*|wrong|will|\w+'ll|going to|gonna|should|would|might|maybe|probably|hopefully|think|guess|soon|later"
    r"|next|tomorrow|eta|\w+day|sec|moment|mins?|minutes?|hours?|weeks?"
    r"|someone|somebody|else|kidding|jk|oops|actually|ish|\d+ ?%|\d+ of \d+",
    r"[不没未别无]|但|除了|如果|要是|等|之后|以后|再说|只|差|还|剩|一半|部分|基本|大概|可能|应该|也许|快|稍后|晚点|回头|先"
    r"|今天|明天|后天|下周|周[一二三四五六日]|正在|才怪|失败|卡住|开玩笑|❌|👎",
)
"""Words that can take back, put off or limit what came before them."""
RETRACTION = _any(
    r"(?:no|nope|never|none|nothing|don't|不|否|没有)$",
    r"(?:not|nothing yet|almost|nearly|partly|partially|half|later|tomorrow)\b|\d\d? ?%|还没|尚未|一半|明天|稍后",
)
"""The first words of a note that contradicts the choice before its colon."""

PAUSE = _any(
    r"(?:wait|hold (?:on|off)|hang on|pause|one (?:sec|moment|minute)|let me|i'll|i will)\b", r"等|稍等|先别|暂停"
)
"""The first words of a message that asks for time."""

_LABEL = _any(*(label.lower() for choice in FORMS for label in (choice, *PHRASES.get(choice, ()))))
_CLAUSE_END = re.compile(r"[,:;!\n，：；！。、…—]|\.(?=[\s.]|$)| - |[✅👍🎉🙏✔\ufe0f]")
_POLITE = re.compile(r"^(?:(?:please|pls|ok|okay) |请|那就)| (?:please|pls|thanks)$")
_QUESTION = re.compile(r"[?？]|[吗么呢](?!\w)")
_WORK = r"(?:it|this|that|things|you|we|the (?:work|job|task|ticket))"
_STATUS = _any(
    rf"(?:how much|what)(?: money)? (?:has|have|did|does|is|will) {_WORK} (?:costs?|costing|spen[dt]|used)(?: us| me)?",
    r"(?:what(?:'s|s| is| was) )?(?:the )?(?:current |total )?(?:status|progress|cost|spend|eta)(?: of this| on this)?",
    rf"how(?:'s|s| is| are) {_WORK} (?:going|coming along|coming|doing|getting on)",
    r"any (?:updates?|news|progress)(?: on this)?",
    rf"(?:are|is|r) {_WORK} (?:done|finished|ready|stuck|still (?:working|running|going|there))(?: on (?:it|this))?",
    rf"how many tokens(?: (?:has|have|did) {_WORK} (?:used?|taken?|costs?))?|how long (?:has|will|did) {_WORK} taken?",
    r"(?:这个?|现在|目前|一共|总共|已经)*(?:花了?多少(?:钱|tokens?)?了?|用了多少 ?tokens?了?|费用是?多少"
    r"|(?:进度|进展|状态)(?:如何|怎么?样了?)?|怎么样了|(?:做|弄|搞)?(?:好|完)了[吗没])",
)
_LINK = re.compile(r"https?://\S+")


def plain_answer(request: Request, words: str) -> Answer | None:
    """The answer that these words clearly give, or None."""
    words = words.strip()
    if request.form.kind in ("approval", "question"):
        # An approval takes no free text, and a question takes any.
        return typed_answer(request, words)
    answer = _labelled(request, words) or _instructions(request, words) or _in_own_words(request, words)
    if answer is None:
        return None if asks(words) else handing_on(request, words)
    # The card of a task that has been accepted no longer offers that.
    offered = {offer.choice for offer in request.offers} or set(open_choices(request))
    return answer if answer.choice in offered else None


def may_be_an_answer(words: str) -> bool:
    """Whether the words begin like an answer to any card. It saves a search for a card on every message."""
    forms = (*FORMS.values(), PRAISE, _LABEL)
    return any(form.fullmatch(clause) for clause in _clauses(words)[:3] for form in forms)


def asks(words: str) -> bool:
    return bool(_QUESTION.search(_folded(words)))


def asks_for_status(words: str) -> bool:
    """Whether the words only ask how the work stands or what it has cost.

    A bare "cost" or "status" may well answer a question, so it needs a question mark.
    """
    if len(words) > 100:
        return False
    padding = r"\b(?:wait|hey|btw|so far|so|yet|now|already|in total)\b|[?？]"
    clauses = [clause for clause in _clauses(re.sub(padding, "", words.lower())) if not COURTESY.fullmatch(clause)]
    question = asks(words) or re.search(r"(?i)\b(?:how|what|whats|any)\b|多少|如何|怎", words)
    return bool(question and clauses) and all(map(_STATUS.fullmatch, clauses))


def says_stop(words: str) -> bool:
    """Whether the words clearly ask to stop the work, and say nothing else."""
    clauses = [clause for clause in _clauses(words) if not (COURTESY.fullmatch(clause) or re.fullmatch(_NO, clause))]
    return bool(clauses) and all(map(_STOP.fullmatch, clauses))


def may_mean_stop(words: str) -> bool:
    """Whether the words might ask to stop the work. Such words never start it again."""
    clauses = _clauses(words)
    refusal = bool(clauses) and all(re.fullmatch(_NO, clause) for clause in clauses)
    return refusal or says_stop(words) or bool(STOPPING.search(_folded(words)))


def holds_back(words: str) -> bool:
    """Whether the words ask something, might ask to stop, or begin by putting the work off."""
    opening = next((clause for clause in _clauses(words) if not COURTESY.fullmatch(clause)), "")
    return asks(words) or may_mean_stop(words) or bool(RETRACTION.match(opening) or PAUSE.match(opening))


def _labelled(request: Request, words: str) -> Answer | None:
    """Parse `CHOICE: note`, as the card suggests. Any note will do, unless it begins by contradicting the choice."""
    head, note = head_and_note(words)
    choice = labels(request).get(head.lower())
    if not choice or not words.removeprefix(head).lstrip().startswith((":", "：")) or words.endswith(("?", "？")):
        return None
    opening = next(iter(_clauses(note)), "")
    if choice != request.form.choices[-1] and (RETRACTION.match(opening) or says_stop(note)):
        return None
    # Nothing would read a condition on any other choice.
    if choice not in (request.form.free_text, request.form.choices[-1]) and QUALIFIER.search(_folded(note)):
        return None
    return Answer(choice=choice, note=note) if _meant(request, opening) in (None, choice, "accept") else None


def _instructions(request: Request, words: str) -> Answer | None:
    if request.form.free_text != "retry":
        return None
    prose = _folded(SETTING.sub("", words))
    opening = next((clause for clause in _clauses(prose) if not COURTESY.fullmatch(clause)), "")
    listed = INSTRUCTION.match(opening) or (
        SETTING.search(words) and (not opening or _meant(request, opening) == "retry")
    )
    # In an instruction this word only compares.
    doubtful = QUALIFIER.search(prose.replace("instead", "")) or STOPPING.search(prose) or asks(prose)
    return Answer(choice="retry", note=words) if listed and not doubtful else None


def _in_own_words(request: Request, words: str) -> Answer | None:
    """Parse clauses that all mean one choice, perhaps followed by a report or a reason."""
    clauses = _clauses(words)
    clauses = [clause for clause in clauses if not COURTESY.fullmatch(clause)] or clauses[:1]
    meanings = [_meant(request, clause) for clause in clauses]
    if asks(words) or not meanings or (choice := meanings[0]) is None or {*meanings} - {choice, None}:
        return None
    rest = " ".join(clause for clause, meaning in zip(clauses, meanings, strict=True) if meaning is None)
    head, note = head_and_note(words)
    by_label = labels(request).get(head.lower()) == choice
    if not rest:
        # Only a task's words are a report or a reason. On a review they would replace the result under review.
        return Answer(choice=choice, note=(note if by_label else words) if request.purpose == "task" else "")
    if choice == request.form.choices[-1]:
        # "No, use the other one" and "Stop, the path is wrong" are not the end of the work.
        plain = by_label and not INSTRUCTION.search(rest)
    else:
        # "Will do, by Friday" has news for whoever asked, which accepting would drop.
        plain = choice == request.form.free_text and not (QUALIFIER.search(rest) or STOPPING.search(rest))
    return Answer(choice=choice, note=note if by_label else words) if plain else None


def _meant(request: Request, clause: str) -> Choice | None:
    if request.purpose == "review" and PRAISE.fullmatch(clause):
        return "done"
    listed = (choice for choice in request.form.choices if choice in FORMS and FORMS[choice].fullmatch(clause))
    return labels(request).get(clause) or next(listed, None)


def _clauses(words: str) -> list[str]:
    clauses = (" ".join(clause.split()) for clause in _CLAUSE_END.split(_folded(words)))
    return [_POLITE.sub("", clause) for clause in clauses if clause]


def _folded(words: str) -> str:
    return _LINK.sub("link", words).lower().replace("’", "'")
