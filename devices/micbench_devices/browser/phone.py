"""One phone's browser tab as a recorder."""

import asyncio
import contextlib
import io
import queue

import segno
from aiohttp import WSMsgType, web

from micbench_devices.deadline import Deadline, Timeouts
from micbench_devices.protocol import Session, problem
from micbench_devices.recorder import PhoneError, PhoneInfo
from micbench_devices.stream import Stream
from micbench_devices.streaming import StreamingRecorder

# A page connects again by itself unless it is told one of these. A close code does not always arrive.
FINISHED, REPLACED = "finished", "replaced"


def qr_text(url: str) -> str:
    """A QR code in block characters, for a terminal."""
    text = io.StringIO()
    segno.make_qr(url).terminal(text, compact=True)
    return text.getvalue()


class PageStream(Stream):
    """The stream to one open page. Either end may send a last word, as text, that says why it leaves."""

    def __init__(self, socket: web.WebSocketResponse) -> None:
        super().__init__()
        self._socket = socket
        self._loop = asyncio.get_running_loop()
        self.closed_by_host = False
        self.why_page_left: str | None = None

    async def receive(self) -> None:
        async for message in self._socket:
            if message.type == WSMsgType.TEXT:
                self.why_page_left = message.data
                self.end(problem(message.data))
            if message.type != WSMsgType.BINARY:
                break
            self.feed(message.data)

    def write(self, data: bytes, deadline: Deadline) -> None:
        if not self._ending:  # Otherwise reading gives the page's last words, then the reason.
            with contextlib.suppress(ConnectionError):
                asyncio.run_coroutine_threadsafe(self._socket.send_bytes(data), self._loop).result(
                    deadline.left_s
                )

    def close(self, last_word: str | None = None) -> None:
        if not (self._ending or self.closed_by_host):
            self.closed_by_host = True
            asyncio.run_coroutine_threadsafe(self._hang_up(last_word), self._loop)

    async def _hang_up(self, last_word: str | None) -> None:
        if last_word:
            with contextlib.suppress(ConnectionError):
                await self._socket.send_str(last_word)
        await self._socket.close()


class BrowserPhone(StreamingRecorder):
    """Made by `BrowserHub.recorder`. Whoever has `url` can stand in for this phone."""

    closed_by_phone = (
        "app closed",
        "the page was closed or reloaded, or lost its connection. Open its link again",
    )
    link_cure = "Keep the page in front, and the phone on the bench's network"

    def __init__(self, name: str, url: str, timeouts: Timeouts | None) -> None:
        super().__init__(name, "browser", timeouts)
        self.url = url
        self.has_page = False  # While false, somebody has to open the link and tap.
        self._newest: PageStream | None = None
        self._arrivals: queue.SimpleQueue[PageStream] = queue.SimpleQueue()

    async def serve(self, socket: web.WebSocketResponse) -> None:
        """Runs in the hub's thread for as long as a page is connected. The newest page wins."""
        self._dismiss_page(REPLACED)
        stream = self._newest = PageStream(socket)
        self.has_page = True
        self._arrivals.put(stream)
        try:
            await stream.receive()
        finally:
            if not stream.closed_by_host and stream is self._newest:
                self.has_page = False
            stream.end(EOFError())

    def close(self) -> None:
        self._dismiss_page(FINISHED)
        super().close()

    def _dismiss_page(self, last_word: str) -> None:
        self.has_page = False
        if self._newest:
            self._newest.close(last_word)

    def _set_up(self) -> PhoneInfo:
        deadline = Deadline(self.timeouts.person_s)
        while True:
            try:
                stream = self._arrivals.get(timeout=deadline.left_s)
            except queue.Empty:
                self.has_page = False
                raise self._why_no_page() from None
            self._session = Session(stream, self.timeouts.reply_s)
            try:
                status = self._session.status_once_ready(deadline)
            except (EOFError, PhoneError) as error:
                if isinstance(error, EOFError) or stream.why_page_left:
                    continue  # That page has gone: wait for another.
                raise
            if status.get("state") != "ready":
                raise problem(status.get("state", ""))
            brand, model, user_agent = (status.get(key, "") for key in ("brand", "model", "user_agent"))
            return PhoneInfo(brand, model, "browser", user_agent)

    def _why_no_page(self) -> PhoneError:
        if self._newest and self._newest.why_page_left:
            return problem(self._newest.why_page_left)
        return PhoneError(
            "page not open",
            "no page connected. Open this phone's link, tap Allow recording, and allow the microphone. If "
            "the link does not load, let micbench through this computer's firewall. If the page cannot reach "
            "the bench, trust the certificate as it describes",
        )
