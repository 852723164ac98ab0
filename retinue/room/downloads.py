"""Serving a Ticket's file. A model wrote it, so nothing in it may run as the room."""

from urllib.parse import quote

from fastapi.responses import Response

from retinue.adapters.file_contents import UNKNOWN
from retinue.domain.artifact import Artifact

SVG = "image/svg+xml"
HEADERS = {
    # If a browser shows it all the same, it has no script, no origin and no network.
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def served(file: Artifact, data: bytes) -> Response:
    """A picture is shown, and anything else is downloaded.

    Only pictures keep their media type, so no page can load a file as a script or a style. An SVG is a picture only
    inside `<img>`, where it runs nothing.
    """
    disposition = f"{'inline' if file.picture else 'attachment'}; filename*=UTF-8''{quote(file.name, safe='')}"
    kind = file.media_type if file.picture or file.media_type == SVG else UNKNOWN
    return Response(data, media_type=kind, headers=HEADERS | {"content-disposition": disposition})
