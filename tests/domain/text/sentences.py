"""Finds, in Retinue's source, the English sentences that a person can meet in a chat or the room."""

import ast
import re
from pathlib import Path

SOURCE = Path(__file__).parents[3] / "retinue"

SAYS = {
    **dict.fromkeys(("RetinueError", "Blocked", "RequestRefused", "CommitFailed", "PushRejected", "GitError"), (0,)),
    **dict.fromkeys(("ChannelError", "Rejected", "TryLater", "OutcomeUnknown", "OutOfReach"), (0,)),
    **dict.fromkeys(("PermanentFailure", "Failed", "GaveUp", "_failure", "Unreadable"), (0, 1, 2)),
    **dict.fromkeys(("Refused", "refuse", "HTTPException", "Decision", "OverBudget", "Examined"), (1,)),
    **dict.fromkeys(("Fault", "shaped"), (1, 2)),
    **dict.fromkeys(("log", "request_stop", "audit"), (3,)),
    "Invalid": (0, 1),
    "Form": (1,),
    "credential": (2,),
    "Problem": ("message", "fix"),
    "Report": ("summary",),
    **dict.fromkeys(("say", "word"), (0,)),
}
"""The calls that take words for people, each with the arguments that hold them."""

ENGLISH_ONLY = (
    # The terminal, the API and starting up
    "cli/", "endpoints/", "operations/admin/backup", "operations/admin/restore", "operations/tools/operator",
    "domain/routing", "adapters/store/archive", "adapters/store/database", "adapters/telemetry/", "adapters/temporal/",
    # What only agents are told
    "operations/tools/catalog", "operations/tools/documents", "operations/tools/web_search", "adapters/documents/",
    "activities/attachments", "activities/turn_repository", "adapters/conversion/script",
    "adapters/web_search", "adapters/executors/acp/exchange", "adapters/executors/acp/mcp",
)  # fmt: skip


def shape(template):
    """A sentence with its placeholders emptied."""
    return re.sub(r"\{\w*(:\w+)?\}", "{}", template).strip()


def written():
    """The shape of every string in the source, apart from the translations themselves."""
    files = (file for file in SOURCE.rglob("*.py") if "chinese" not in file.parts)
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    return {shape(text) for node in nodes if (text := _text(node))}


def spoken():
    """The shape of each sentence for people, with where it is."""
    found = {}
    for file in sorted(SOURCE.rglob("*.py")):
        if (path := file.relative_to(SOURCE).as_posix()).startswith(ENGLISH_ONLY):
            continue
        module = ast.parse(file.read_text("utf-8"))
        for function in (
            module,
            *(n for n in ast.walk(module) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)),
        ):
            scope = [*module.body, *(ast.walk(function) if function is not module else ())]
            for argument in _arguments(function):
                for node in _strings(argument, scope):
                    if re.search("[a-z]{2,} |[ ][a-z]{2,}", _text(node)):
                        found.setdefault(shape(_text(node)), f"{path}:{node.lineno}")
    return found


def _arguments(tree):
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        given = dict(enumerate(call.args)) | {keyword.arg: keyword.value for keyword in call.keywords}
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
        if isinstance(call.func, ast.Name) or re.fullmatch(
            r"Ruling\.refuse|.*voice\.(say|word)", ast.unparse(call.func)
        ):
            yield from (given[place] for place in SAYS.get(name, ()) if place in given)


def _strings(node, scope, depth=0):
    """The string literals that an expression can stand for, and those that are put into its placeholders."""
    match node:
        case ast.Constant(value=str()):
            yield node
        case ast.JoinedStr(values=values):
            yield node
            for value in values:
                if isinstance(value, ast.FormattedValue):
                    yield from _strings(value.value, scope, depth)
        case ast.IfExp(body=first, orelse=second) | ast.BoolOp(values=[first, second]):
            yield from (*_strings(first, scope, depth), *_strings(second, scope, depth))
        case ast.Call(func=ast.Attribute(value=value, attr="strip" | "format")):
            yield from _strings(value, scope, depth)
        case ast.Name(id=name) if depth < 2:
            for each in scope:
                if isinstance(each, ast.Assign) and [getattr(target, "id", "") for target in each.targets] == [name]:
                    yield from _strings(each.value, scope, depth + 1)


def _text(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
