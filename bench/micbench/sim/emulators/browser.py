"""A phone with the recorder page open: a WebSocket client of the bench's hub."""

import asyncio
import concurrent.futures
import contextlib
import ssl
import threading

import aiohttp

from micbench.sim.emulators.android_app import TAKE_FAULTS, RecorderApp
from micbench.sim.emulators.faults import Faults
from micbench.sim.ports import Clock, Handset

DISMISSALS = ("finished", "replaced")
TIMEOUT_S = 30.0


class BrowserEmulator:
    """`app_closed` closes the tab until the next `open`. After `unplugged` the page finds its way back."""

    take_faults: tuple[str, ...] = (*TAKE_FAULTS, "inserted_zeros")  # As Safari does when it runs dry.

    def __init__(self, clock: Clock, handset: Handset) -> None:
        self.clock = clock
        self.handset = handset
        self.faults = Faults(*self.take_faults)
        self._tab: threading.Thread | None = None
        self._outgoing: asyncio.Queue[bytes | None] = asyncio.Queue()  # None hangs up.
        self._loop: asyncio.AbstractEventLoop | None = None
        self._tab_is_open = False

    def open(self, url: str) -> None:
        """Load the page, trust its certificate and tap. Returns once the hub has the page."""
        self.close()
        self._tab_is_open = True
        connected: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._tab = threading.Thread(target=asyncio.run, args=(self._browse(url, connected),), daemon=True)
        self._tab.start()
        connected.result(TIMEOUT_S)

    def close(self) -> None:
        if self._tab:
            self.break_off("app_closed")
            self._tab.join(TIMEOUT_S)
        self._tab = None

    def status(self) -> dict[str, str]:
        phone = self.handset
        return {
            "state": "ready",
            "brand": phone.brand,
            "model": phone.model,
            "user_agent": "simulated browser",
        }

    def settings(self, source: str) -> dict[str, str] | None:
        return {"encoding": "f32le", "echo_canceller": "off"} if source == "browser" else None

    def break_off(self, fault: str) -> None:
        if fault == "app_closed":
            self._tab_is_open = False
        self._send(None)

    def _send(self, data: bytes | None) -> None:
        if self._loop:
            with contextlib.suppress(RuntimeError):  # The tab has closed, and its loop with it.
                self._loop.call_soon_threadsafe(self._outgoing.put_nowait, data)

    async def _browse(self, url: str, connected: concurrent.futures.Future[None]) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with aiohttp.ClientSession(raise_for_status=True) as web:
                async with web.get(f"{url}micbench.crt", ssl=False) as answer:  # Past the browser's warning.
                    trust = ssl.create_default_context(cadata=await answer.read())
                while self._tab_is_open:
                    self._outgoing = asyncio.Queue()
                    async with web.ws_connect(f"{url}stream", ssl=trust) as link:
                        if not connected.done():
                            connected.set_result(None)
                        await self._record(link)
        except (aiohttp.ClientError, OSError) as error:
            if not connected.done():
                connected.set_exception(ConnectionError(f"cannot open the recorder page: {error}"))

    async def _record(self, link: aiohttp.ClientWebSocketResponse) -> None:
        async def transmit() -> None:
            with contextlib.suppress(ConnectionError):
                while self._tab_is_open or not self._outgoing.empty():
                    data = await self._outgoing.get()
                    if data is None:
                        break
                    await link.send_bytes(data)
            await link.close()

        transmitter = asyncio.create_task(transmit())
        with contextlib.closing(RecorderApp(self, self._send, threading.RLock())) as app:
            async for message in link:
                if message.type == aiohttp.WSMsgType.BINARY:
                    app.receive(message.data)
                elif message.data in DISMISSALS:
                    self._tab_is_open = False
        transmitter.cancel()
