"""A TCP relay on loopback, run as `relay.py PORT TARGET_PORT`. While its process is stopped, the link is cut."""

import asyncio
import sys
from contextlib import suppress

HOST = "127.0.0.1"


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()


async def _serve(port, target):
    async def connected(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(HOST, target)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    await (await asyncio.start_server(connected, HOST, port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(*map(int, sys.argv[1:])))
