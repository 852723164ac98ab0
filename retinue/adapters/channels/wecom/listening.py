"""Passes frames to the inlet. WeCom sends nothing twice, so a frame is held here until the inlet has it."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable

from pydantic import ValidationError

from retinue.adapters.channels.base import ChannelError, Inlet
from retinue.adapters.channels.wecom import rendering
from retinue.adapters.channels.wecom.connection import Connection, Frame
from retinue.adapters.channels.wecom.inbound import Pressed, Said, to_trigger
from retinue.adapters.channels.wire import keep_alive, together
from retinue.domain.chat import Press

logger = logging.getLogger(__name__)


class _Backlog:
    """A queue of frames that survives a lost connection and a failure of the store."""

    def __init__(self) -> None:
        self._frames: deque[Frame] = deque()
        self._grown = asyncio.Event()

    def add(self, frame: Frame) -> None:
        self._frames.append(frame)
        self._grown.set()

    async def process(self, handle: Callable[[Frame], Awaitable[None]]) -> None:
        while True:
            while self._frames:
                await handle(self._frames[0])
                self._frames.popleft()
            self._grown.clear()
            await self._grown.wait()


class Listener:
    def __init__(self, name: str, bot_name: str, ping_seconds: float) -> None:
        self._name, self._bot_name, self._ping_seconds = name, bot_name, ping_seconds
        # A press must be answered within five seconds, so it does not queue behind a download.
        self._messages, self._presses = _Backlog(), _Backlog()

    def take(self, frame: Frame) -> None:
        if frame.eventtype == "template_card_event":
            self._presses.add(frame)
        elif not frame.eventtype:
            self._messages.add(frame)

    async def listen(self, connection: Connection, inlet: Inlet) -> None:
        await together(
            keep_alive(inlet, self._ping_seconds, lambda: connection.call("ping")),
            connection.ended(),
            self._messages.process(lambda frame: self._hear(frame, inlet)),
            self._presses.process(lambda frame: self._press(frame, connection, inlet)),
        )

    async def _hear(self, frame: Frame, inlet: Inlet) -> None:
        try:
            said = Said.model_validate(frame.body)
        except ValidationError:
            await inlet.skip("WeCom sent a message that cannot be read.")
            return
        if trigger := await to_trigger(self._name, self._bot_name, said, inlet):
            await inlet.reachable(trigger.address)
            await inlet.receive(trigger)

    async def _press(self, frame: Frame, connection: Connection, inlet: Inlet) -> None:
        try:
            pressed = Pressed.model_validate(frame.body)
        except ValidationError:
            await inlet.skip("WeCom sent a press that cannot be read.")
            return
        words = await inlet.press(Press(sender=f"{self._name}:{pressed.user}", token=pressed.key))
        update = {
            "response_type": "update_template_card",
            "userids": [pressed.user],  # A stranger's press must leave the approver's buttons alone.
            "template_card": rendering.notice(pressed.task_id, words),
        }
        try:
            await connection.call("aibot_respond_update_msg", update, answers=frame.req_id)
        except ChannelError as error:
            logger.info("A press was recorded, but its card could not be updated. %s", error)
