"""The HTTPS server that browser phones talk to."""

import asyncio
import hashlib
import html
import ipaddress
import secrets
import socket
import ssl
import string
import threading
from collections.abc import Coroutine
from importlib import resources
from pathlib import Path
from typing import Any, Self

from aiohttp import web

from micbench_devices.browser.certificate import certificate_for
from micbench_devices.browser.phone import BrowserPhone
from micbench_devices.deadline import Timeouts
from micbench_devices.protocol import MAX_PAYLOAD_BYTES
from micbench_devices.recorder import PhoneError

PAGE = resources.files(__package__) / "page"
SCRIPTS = ("page.js", "link.js", "microphone.js", "capture.js")
ASSETS = {"page.css": "text/css", **dict.fromkeys(SCRIPTS, "text/javascript")}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; connect-src 'self' wss:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
GOODBYE_S = 1.0


class BrowserHub:
    """Listens on `host` alone, and only inside its `with` block. Port 0 takes a free port."""

    def __init__(
        self, host: str, port: int, cert_dir: Path | str, *, timeouts: Timeouts | None = None
    ) -> None:
        self.host = host.strip("[]")
        self.port = port
        self._cert_dir = Path(cert_dir).expanduser()
        self._timeouts = timeouts
        # By a digest of the secret, so that the time of a look-up tells nothing.
        self._phones: dict[bytes, BrowserPhone] = {}
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        listener = self._bind()
        self.port = listener.getsockname()[1]
        try:
            self.certificate = certificate_for(self.host, self._cert_dir)
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(self.certificate.server_path)
        except (OSError, ValueError) as error:
            listener.close()
            raise PhoneError(
                "bad certificate",
                f"cannot use the certificate in {self._cert_dir} ({error}). Delete it to get a new one.",
            ) from error
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start(listener, tls))
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def recorder(self, name: str) -> BrowserPhone:
        """The same name gives the same recorder. Each has a secret of its own in its `url`."""
        if not self._thread:
            raise PhoneError("not connected", "the hub is not listening. Use it in a with block.")
        if known := [phone for phone in self._phones.values() if phone.name == name]:
            return known[0]
        secret = secrets.token_urlsafe(16)
        host = f"[{self.host}]" if ":" in self.host else self.host
        phone = BrowserPhone(name, f"https://{host}:{self.port}/{secret}/", self._timeouts)
        self._phones[_digest(secret)] = phone
        return phone

    def close(self) -> None:
        thread, self._thread = self._thread, None
        if not thread:
            return
        phones, self._phones = self._phones, {}
        for phone in phones.values():
            phone.close()
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        thread.join()
        self._loop.close()

    def _bind(self) -> socket.socket:
        try:
            family, *_, address = socket.getaddrinfo(self.host, None, type=socket.SOCK_STREAM)[0]
            if ipaddress.ip_address(address[0]).is_unspecified:
                raise ValueError("that means every network")
            return socket.create_server((address[0], self.port), family=family)
        except (OSError, ValueError, OverflowError) as error:
            raise PhoneError(
                "cannot listen",
                f"cannot listen on {self.host}:{self.port} ({error}). Give this computer's address on the "
                "phones' network, and a free port.",
            ) from error

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self, listener: socket.socket, tls: ssl.SSLContext) -> None:
        application = web.Application()
        application.router.add_get("/{secret}/{file:[a-z.]*}", self._answer)
        # An access log would hold the secrets.
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=GOODBYE_S)
        await self._runner.setup()
        assert self._runner.server
        self._server = await self._loop.create_server(self._runner.server, sock=listener, ssl=tls)

    async def _stop(self) -> None:
        self._server.close()
        await self._runner.cleanup()
        self._server.abort_clients()  # One that is still opening or closing its TLS would outlive the loop.
        await self._server.wait_closed()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        phone, file = self._phones.get(_digest(request.match_info["secret"])), request.match_info["file"]
        if phone is None:
            raise web.HTTPNotFound
        if file == "stream":
            stream = web.WebSocketResponse(
                timeout=GOODBYE_S, compress=False, max_msg_size=2 * MAX_PAYLOAD_BYTES
            )
            await stream.prepare(request)
            await phone.serve(stream)
            return stream
        if file == "micbench.crt":
            return web.Response(
                body=self.certificate.authority_der, content_type="application/x-x509-ca-cert"
            )
        if file in ASSETS:
            return web.Response(text=_read(file), content_type=ASSETS[file], headers=HEADERS)
        if file:
            raise web.HTTPNotFound
        page = string.Template(_read("index.html")).substitute(
            name=html.escape(phone.name), fingerprint=self.certificate.fingerprint
        )
        return web.Response(text=page, content_type="text/html", headers=HEADERS)


def _read(file: str) -> str:
    return (PAGE / file).read_text("utf-8")


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
