"""Reading and replacing small text files, with errors that a person can act on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from retinue.domain.errors import RetinueError

MAX_BYTES = 10_000_000


def read_text(path: Path | str) -> str:
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RetinueError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(raw) > MAX_BYTES:
        raise RetinueError(f"{path} is larger than 10 MB. Check that it is the file you meant.")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, raw.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:  # UTF-16 without its mark is valid UTF-8.
        raise _not_utf8(path, text.count("\n", 0, text.index("\0")) + 1)
    return text


def _not_utf8(path: Path | str, line: int) -> RetinueError:
    return RetinueError(f"{path} is not UTF-8 text (line {line}). Save it with the encoding UTF-8.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Replaces a file atomically.

    Yields a new file that only its owner can read. A reader, or a crash, finds the old file or all of the new.
    """
    target = path.resolve()  # A link into someone's dotfiles stays a link.
    with TemporaryDirectory(dir=target.parent, prefix=".new-") as folder:
        unfinished = Path(folder, target.name)
        unfinished.touch(mode=0o600)
        yield unfinished
        with unfinished.open("rb") as written:
            os.fsync(written.fileno())
        unfinished.replace(target)


def replace_text(path: Path, text: str) -> None:
    try:
        path.resolve().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as unfinished:
            unfinished.write_bytes(text.encode())
    except OSError as error:
        raise RetinueError(
            f"Cannot write {path}: {error.strerror}. Check its folder's permissions and space."
        ) from None
