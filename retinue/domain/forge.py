"""What Retinue gives a forge besides comments: the author of its commits, and reviews on lines."""

from retinue.domain.values import Value


class Author(Value):
    name: str
    email: str

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


class LineComment(Value):
    """A reviewer's finding on some lines of a file, numbered as the reviewed commit has them."""

    path: str
    line: int
    """The last line that it is about."""
    start_line: int | None = None
    text: str
    suggestion: str | None = None
    """The text that should replace those lines. Empty means that they should be deleted."""

    @property
    def place(self) -> str:
        if self.line < 1:
            return self.path
        return f"{self.path}:{self.start_line}-{self.line}" if self.start_line else f"{self.path}:{self.line}"


class LineComments(Value):
    """What makes a message on a pull request a review. It never approves, and never blocks a merge."""

    commit: str
    comments: tuple[LineComment, ...] = ()
