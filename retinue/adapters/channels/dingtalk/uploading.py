"""Uploading a file to DingTalk, in a form that a robot may send."""

import asyncio
import json
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from retinue.adapters.channels.dingtalk.client import Client
from retinue.domain.artifact import MB, Artifact

MAX_BYTES = 20 * MB

_PICTURES = ("image/png", "image/jpeg", "image/gif")
_FILE_TYPES = ("doc", "docx", "pdf", "rar", "xlsx", "zip")


async def upload(client: Client, file: Artifact, data: bytes) -> tuple[str, str]:
    """Uploads the file, and returns the template and the parameters of the message that shows it.

    A robot may send only a few kinds of file. Any other, such as a CSV file or a patch, goes in a ZIP file.
    """
    if file.picture and file.media_type in _PICTURES:
        name = f"picture.{file.media_type.removeprefix('image/').replace('jpeg', 'jpg')}"
        return "sampleImageMsg", json.dumps({"photoURL": await client.upload("image", name, data)})
    name, kind = file.name, file.name.rpartition(".")[2].lower()
    if "." not in name or kind not in _FILE_TYPES:
        name, kind, data = f"{name}.zip", "zip", await asyncio.to_thread(_zipped, name, data)
    media = await client.upload("file", name, data)
    return "sampleFile", json.dumps({"mediaId": media, "fileName": name, "fileType": kind})


def _zipped(name: str, data: bytes) -> bytes:
    with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return buffer.getvalue()
