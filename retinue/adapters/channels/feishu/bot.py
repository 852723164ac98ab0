"""The parts of the channel that need the SDK, put together."""

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.feishu import permissions
from retinue.adapters.channels.feishu.api import Api, NoBot
from retinue.adapters.channels.feishu.client import Client, Refusal
from retinue.adapters.channels.feishu.listening import Listener
from retinue.adapters.channels.feishu.options import Options
from retinue.adapters.channels.feishu.sending import Sender
from retinue.domain.chat import Attachment

_MAX_DOWNLOAD = 30 * 2**20


class Bot:
    def __init__(self, name: str, options: Options) -> None:
        self._options = options
        self._client = Client(options)
        self.api = Api(self._client, options)
        self.listener = Listener(name, options, self.api)
        self.sender = Sender(self.api, options)

    async def name(self) -> str:
        """An app has no bot until it is published, which comes after connecting it. `missing` says so."""
        try:
            return f"@{(await self.api.identify()).name}"
        except NoBot:
            return self._options.app_id

    async def missing(self) -> list[str]:
        return await permissions.missing(self.api, self._options)

    async def fetch(self, attachment: Attachment) -> bytes:
        kind, message_id, key = attachment.handle.split(":", 2)
        try:
            data = await self.api.download(message_id, key, kind)
        except Refusal as refusal:
            raise Rejected(f"{attachment.name} cannot be downloaded. {refusal}") from None
        if len(data) > _MAX_DOWNLOAD:  # Feishu tells no size beforehand, and itself stops at 100 MB.
            raise Rejected(f"{attachment.name} is over the limit of 30 MB. Send a smaller file or a link.")
        return data

    def close(self) -> None:
        self._client.close()
