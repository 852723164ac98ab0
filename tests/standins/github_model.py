"""What the GitHub stand-in holds: repositories with real git data, conversations, and how their Markdown shows."""

import html
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

Json = dict[str, Any]
Files = Mapping[str, str | None]
"""Content by path. None deletes the file."""

_MARKDOWN = MarkdownIt("js-default", {"html": True})
_MENTION = re.compile(r"(?<![A-Za-z0-9])@([A-Za-z0-9][\w-]*(?:/[\w-]+)?)")
_CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:(?:[\w.-]+/[\w.-]+)?#|gh-|https?://\S+/(?:issues|pull)/)(\d+)",
    re.IGNORECASE,
)
GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Stand-in" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "stand-in@example.com" for who in ("AUTHOR", "COMMITTER")},
}


def closing(text: str) -> list[int]:
    return [int(number) for number in _CLOSING.findall(text)]


@dataclass(kw_only=True)
class Written:
    id: int
    user: str
    body: str
    created_at: str
    updated_at: str
    versions: list[str] = field(default_factory=list)
    """What it said before each edit."""

    @property
    def html(self) -> str:
        return _MARKDOWN.render(self.body)

    @property
    def text(self) -> str:
        """As a reader sees it."""
        return _without(self.html, "sub").replace("\u200b", "").strip()

    @property
    def code(self) -> list[str]:
        return [token.content.removesuffix("\n") for token in _MARKDOWN.parse(self.body) if token.type == "fence"]

    @property
    def mentions(self) -> list[str]:
        """Whom it notifies. As on GitHub, they are found after rendering, outside code and links."""
        return _MENTION.findall(_without(self.html, "code|a"))

    @property
    def closes(self) -> list[int]:
        return closing(_without(re.sub(r'<a href="([^"]*)">.*?</a>', r"\1", self.html), "code"))


def _without(page: str, tags: str) -> str:
    return html.unescape(re.sub(rf"(?s)<({tags})\b.*?</\1>|<!--.*?-->|<[^>]*>", lambda m: "\u200b" * bool(m[1]), page))


@dataclass(kw_only=True)
class Comment(Written):
    number: int
    path: str | None = None
    """Set for an inline comment."""
    line: int | None = None
    start_line: int | None = None
    side: str = "RIGHT"
    commit: str = ""
    hunk: str = ""
    reply_to: int | None = None
    review: int | None = None

    @property
    def thread(self) -> int | None:
        """The id of the first comment in its review thread, if it is inline."""
        return (self.reply_to or self.id) if self.path else None


@dataclass(kw_only=True)
class Review(Written):
    number: int
    state: str
    """COMMENTED, APPROVED, CHANGES_REQUESTED or PENDING."""
    submitted_at: str | None
    commit: str
    comments: list[Comment] = field(default_factory=list)


@dataclass(kw_only=True)
class Issue(Written):
    """With a `branch`, it is a pull request."""

    number: int
    title: str
    state: str = "open"
    """Or closed, or merged."""
    locked: bool = False
    deleted: bool = False
    branch: str | None = None
    base: str = ""
    fork: bool = False
    draft: bool = False
    head: str = ""
    base_commit: str = ""
    """The tip of `base` when the pull request was last open and that branch existed."""
    merge_commit: str | None = None
    url: str = ""
    reviews: list[Review] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)

    @property
    def node_id(self) -> str:
        return f"{'PR' if self.branch else 'I'}_{self.id}"


@dataclass
class Repository:
    id: int
    name: str
    path: Path
    default_branch: str = "main"
    private: bool = True
    archived: bool = False
    hidden: bool = False
    """The bot has no access."""
    may_push: bool = True
    issues: dict[int, Issue] = field(default_factory=dict)
    comments: list[Comment] = field(default_factory=list)
    checks: dict[str, dict[str, Json]] = field(default_factory=dict)
    """By commit, then by name."""
    garbage: list[Any] = field(default_factory=list)
    """Listed among the comments as it is."""

    def git(self, *arguments: str, input: str | None = None, **environment: str) -> str:
        return self.output(*arguments, input=input, **environment).strip()

    def output(self, *arguments: str, input: str | None = None, **environment: str) -> str:
        """Every line as git wrote it."""
        command, given = ["git", "--git-dir", str(self.path), *arguments], None if input is None else input.encode()
        done = subprocess.run(command, input=given, env=GIT_ENVIRONMENT | environment, capture_output=True)
        assert done.returncode == 0, f"git {' '.join(arguments)}: {(done.stdout + done.stderr).decode()}"
        return done.stdout.decode(errors="replace")

    def tip(self, branch: str) -> str | None:
        """Read from the file, since every poll asks. Refs are never packed here."""
        file = self.path / "refs" / "heads" / branch
        return file.read_text().strip() if file.is_file() else None

    def commit(self, ref: str, parent: str | None, files: Files, message: str) -> str:
        commit = self.git("commit-tree", self._tree(parent, files), "-m", message, *(["-p", parent] if parent else []))
        self.git("update-ref", ref, commit)
        return commit

    def _tree(self, parent: str | None, files: Files) -> str:
        index = {"GIT_INDEX_FILE": str(self.path / "stand-in-index")}
        self.git("read-tree", parent or "--empty", **index)
        for name, content in files.items():
            if content is None:
                self.git("update-index", "--index-info", input=f"0 {'0' * 40}\t{name}\n", **index)
                continue
            blob = self.git("hash-object", "-w", "--stdin", input=content)
            mode = "100755" if content.startswith("#!") else "100644"
            self.git("update-index", "--add", "--cacheinfo", f"{mode},{blob},{name}", **index)
        return self.git("write-tree", **index)

    def rewrite(self, ref: str, onto: str | None, files: Files, message: str) -> str:
        """Replaces the ref's history with one commit on `onto`, or with none amends its last commit."""
        if onto:
            return self.commit(ref, onto, files, message)
        parents = [f"-p{parent}" for parent in self.git("rev-parse", f"{ref}^@").split()]
        tree = self._tree(ref, files)
        self.git("update-ref", ref, commit := self.git("commit-tree", tree, "-m", message, *parents))
        return commit

    def follow_pushes(self, now: str) -> None:
        for pull in self.issues.values():
            if pull.branch and pull.state == "open":
                pull.base_commit = self.tip(pull.base) or pull.base_commit
            tip = pull.branch and not pull.fork and pull.state == "open" and self.tip(pull.branch)
            if tip and tip != pull.head:
                pull.head, pull.updated_at = tip, now
                self.git("update-ref", f"refs/pull/{pull.number}/head", tip)
