"""What the stand-ins share for the files that a bot uploads."""

from email import policy
from email.parser import BytesHeaderParser
from typing import NamedTuple

MB = 2**20


class Uploaded(NamedTuple):
    """A file that people can now see in a conversation."""

    id: str
    to: str
    name: str | None
    """None for a picture, where the platform shows those without one."""
    data: bytes
    under: str | None = None
    """The thread or message that it is under."""


class Part(NamedTuple):
    name: str
    media_type: str
    data: bytes


def form(content_type, body):
    """The fields of a multipart body: a `Part` for a file, and otherwise text."""
    boundary = BytesHeaderParser().parsebytes(f"Content-Type: {content_type}".encode()).get_boundary()
    fields = {}
    for part in (b"\r\n" + body).split(f"\r\n--{boundary}".encode())[1:-1]:
        head, _, data = part.removeprefix(b"\r\n").partition(b"\r\n\r\n")
        headers = BytesHeaderParser(policy=policy.HTTP).parsebytes(head)
        given = headers["Content-Disposition"].params
        is_file = "filename" in given
        fields[given["name"]] = Part(given["filename"], headers.get_content_type(), data) if is_file else data.decode()
    return fields


async def form_of(request):
    return form(request.headers["Content-Type"], await request.read())
