"""A loopback server with HTTP routes and WebSockets, for a stand-in to build on. The bot may run in any process."""

import asyncio
import threading

from aiohttp import web

from tests.installation import eventually


class WebStandIn:
    """Its handlers run on a loop of its own, so tests call it from synchronous and asynchronous code alike."""

    def routes(self):
        """A list of `aiohttp.web` routes."""
        raise NotImplementedError

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.run(self._start())
        return self

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.socket_url = self.url.replace("http", "ws")

    def __exit__(self, *_):
        self.run(self._stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _stop(self):
        await self._runner.cleanup()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(60)

    def wait_until(self, look, what="it"):
        return eventually(look, what)

    @staticmethod
    def hang_up(request):
        """Return this from a handler to lose its answer."""
        request.transport.abort()
        return web.Response()
