"""The web surface: the page, its files and uploads, and a socket that carries the same messages as OSC."""

import asyncio
import ipaddress
import json
import mimetypes
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from aiohttp import WSMsgType, web

from timbrify.errors import InputError
from timbrify.midi import smf
from timbrify.midi.settings import Kind
from timbrify.whole_files import whole_file
from timbrify_bridge.serve.desk import Topic
from timbrify_bridge.serve.studio import Studio
from timbrify_bridge.serve.tickets import PREFIX, Atom, Client
from timbrify_bridge.serve.views import view

PAGE = Path(__file__).with_name("page")
MOST_UPLOAD_BYTES = 64 * 2**20
MOST_PAGES = 32
_DOWNLOADS = {".wav": "audio/wav", ".mid": "audio/midi"} | dict.fromkeys(
    (".take", ".timbre"), "application/octet-stream"
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Surface:
    """The page can name only files in the served folders, even from this machine."""

    def __init__(self, studio: Studio) -> None:
        self._studio, self._folders = studio, studio.desk.folders
        self._pages: set[web.WebSocketResponse] = set()
        self._uploading = asyncio.Lock()
        mimetypes.add_type("text/javascript", ".js")  # Windows' registry often says text/plain, which browsers refuse.
        self.app = web.Application(middlewares=[self._guard])
        self.app.on_response_prepare.append(self._add_headers)
        self.app.on_shutdown.append(self._close_pages)
        self.app.router.add_get("/", self._index)
        self.app.router.add_get("/socket", self._socket)
        self.app.router.add_get("/files/{path:.+}", self._file)
        self.app.router.add_post("/upload", self._upload)
        self.app.router.add_static("/page", PAGE)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Host stops a site that points its own name at this machine; Origin and Sec-Fetch-Site stop any other."""
        host = request.headers.get("Host", "")
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and request.path != "/"
        if foreign or not self._is_ours(host) or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="timbrify answers only its own page.")
        try:
            return await handler(request)
        except InputError as error:
            raise web.HTTPBadRequest(text=str(error)) from error

    def _is_ours(self, host: str) -> bool:
        name, opened = host.rpartition(":")[0] or host, self._studio.desk.settings.host != "127.0.0.1"
        with suppress(ValueError):
            return ipaddress.ip_address(name).is_loopback or opened
        own = socket.gethostname().lower().removesuffix(".local")
        return name.lower() == "localhost" or (opened and name.lower() in (own, f"{own}.local"))

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def _close_pages(self, app: web.Application) -> None:
        await asyncio.gather(*(page.close() for page in self._pages))

    async def _index(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(PAGE / "index.html")

    async def _file(self, request: web.Request) -> web.StreamResponse:
        with suppress(InputError, KeyError):
            path = self._folders.input(request.match_info["path"].replace("\0", ""), trusted=False)
            return web.FileResponse(path, headers={"Content-Type": _DOWNLOADS[path.suffix]})
        raise web.HTTPNotFound(text="There is no such take.")

    async def _upload(self, request: web.Request) -> web.StreamResponse:
        if request.content_length is None or request.content_length > MOST_UPLOAD_BYTES:
            raise InputError(f"A file can have {MOST_UPLOAD_BYTES // 2**20} MB. A few seconds of a sound is enough.")
        async with self._uploading, asyncio.timeout(120):
            path = self._folders.place_for_upload(request.query.get("name", ""))
            with whole_file(path) as partial, partial.open("wb") as file:
                async for chunk in request.content.iter_any():
                    if file.tell() + len(chunk) > MOST_UPLOAD_BYTES:
                        raise InputError("The file is larger than it said.")
                    file.write(chunk)
        return web.json_response({"path": self._folders.relative(path)})

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        if len(self._pages) >= MOST_PAGES:
            raise web.HTTPServiceUnavailable(text="Too many pages are open.")
        connection = web.WebSocketResponse(timeout=1, heartbeat=20, max_msg_size=2**16, compress=False)
        await connection.prepare(request)
        self._pages.add(connection)
        try:
            await _Page(self._studio, connection).run()
        finally:
            self._pages.discard(connection)
        return connection


class _Page:
    """One open page. A slow one is sent the latest state and loses the oldest replies, and holds nothing else up."""

    def __init__(self, studio: Studio, connection: web.WebSocketResponse) -> None:
        self._studio, self._connection = studio, connection
        self._client = Client(id(self), lambda *message: self._hear(message))
        self._stale: set[Topic] = set(get_args(Topic))
        self._replies: deque[tuple[Atom, ...]] = deque(maxlen=512)
        self._sound: deque[bytes] = deque(maxlen=16)
        self._wake = asyncio.Event()
        self._lifts: set[tuple[Atom, ...]] = set()
        """What lets go of the keys and pedals that it holds, should a tablet fall asleep on them."""

    async def run(self) -> None:
        self._studio.desk.watchers.append(self._hear)
        sender = asyncio.create_task(self._send())
        try:
            async for frame in self._connection:
                with suppress(ValueError, RecursionError):
                    self._handle(json.loads(frame.data) if frame.type == WSMsgType.TEXT else None)
        finally:
            sender.cancel()
            self._studio.desk.watchers.remove(self._hear)
            for address, *values in self._lifts:
                self._studio.handle(self._client, str(address), values)

    def _handle(self, message: Any) -> None:
        match message:
            case ["/timbrify/note" as address, int(key), _, int(channel)] if key in range(128) and 0 < channel <= 16:
                self._hold((address, key, 0, channel), message[2])
            case ["/timbrify/midi" as address, int(status), Kind.SUSTAIN, value] if status & ~15 == smf.CONTROL:
                self._hold((address, status, Kind.SUSTAIN, 0), value)
        match message:
            case [str(address), *values] if address.startswith(PREFIX):
                self._studio.handle(self._client, address, values)

    def _hold(self, lift: tuple[Atom, ...], down: object) -> None:
        (self._lifts.add if down else self._lifts.discard)(lift)

    def _hear(self, news: Topic | tuple[Atom, ...] | bytes) -> None:
        if isinstance(news, bytes):
            self._sound.append(news)
        elif isinstance(news, tuple):
            self._replies.append(news)
        else:
            self._stale.add(news)
        self._wake.set()

    async def _send(self) -> None:
        told: dict[Topic, Any] = {}
        with suppress(ConnectionError):
            while True:
                self._wake.clear()
                views, self._stale = {topic: view(self._studio, topic) for topic in self._stale}, set()
                state = {topic: value for topic, value in views.items() if told.get(topic) != value}
                replies = [self._replies.popleft() for _ in range(len(self._replies))]
                told |= state
                if state or replies:
                    await self._connection.send_json({"state": state, "replies": replies})
                while self._sound:
                    await self._connection.send_bytes(self._sound.popleft())
                await asyncio.sleep(0.015)
                await self._wake.wait()
