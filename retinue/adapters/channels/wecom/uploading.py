"""Uploading a file over the bot's WebSocket, in chunks."""

import hashlib
from base64 import b64encode
from typing import Any

from retinue.adapters.channels.wecom.connection import Connection
from retinue.adapters.channels.wire import unusable
from retinue.domain.artifact import MB, Artifact

_MIN_FILE, _MAX_FILE, _MAX_PICTURE = 5, 20 * MB, 10 * MB
_PICTURES = ("image/png", "image/jpeg", "image/gif")
_CHUNK = 512 * 1024


def takes(file: Artifact) -> bool:
    return _MIN_FILE <= file.size <= _MAX_FILE


def kind_of(file: Artifact) -> str:
    return "image" if file.picture and file.media_type in _PICTURES and file.size <= _MAX_PICTURE else "file"


async def upload(connection: Connection, file: Artifact, data: bytes) -> str:
    """Returns the media id. Nobody sees the file until a message names that, so this is safe to repeat."""
    starts = range(0, len(data), _CHUNK)
    about = {"type": kind_of(file), "filename": file.name, "total_size": len(data), "total_chunks": len(starts)}
    digest = hashlib.md5(data, usedforsecurity=False).hexdigest()
    id = _field(await connection.call("aibot_upload_media_init", about | {"md5": digest}), "upload_id")
    for index, start in enumerate(starts):
        chunk = {"chunk_index": index, "base64_data": b64encode(data[start : start + _CHUNK]).decode()}
        await connection.call("aibot_upload_media_chunk", {"upload_id": id, **chunk})
    return _field(await connection.call("aibot_upload_media_finish", {"upload_id": id}), "media_id")


def _field(body: Any, name: str) -> str:
    if not (isinstance(body, dict) and body.get(name)):
        raise unusable("WeCom", f"no {name}", writes=False)
    return str(body[name])
