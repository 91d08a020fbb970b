"""What every request has to pass, since any site that the user visits can aim one at this port."""

import ipaddress
import re
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from attrilens.web.secret import Secret

MAX_UPLOAD_BYTES = 50 * 2**20
MAX_BODY_BYTES = 2**20

_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Guard:
    """Refuses other hosts and sites, large bodies and what lacks the `secret`; adds headers."""

    def __init__(
        self, app: ASGIApp, host: str, secret: Secret | None, upload_path: re.Pattern[str]
    ) -> None:
        self._app, self._secret, self._upload_path = app, secret, upload_path
        self._names = {"localhost", "127.0.0.1", "::1", host.lower()}
        self._any_address = not is_loopback(host)
        if self._any_address:
            self._names.add(socket.gethostname().lower())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        limit = MAX_UPLOAD_BYTES if self._upload_path.fullmatch(scope["path"]) else MAX_BODY_BYTES
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _refuse_over(received, limit)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        intercepted = self._secret.intercept(scope) if self._secret else None
        app, headers = intercepted or self._app, Headers(scope=scope)
        try:
            self._refuse_unforeseen_network(scope)
            self._refuse_strangers(headers)
            if (length := headers.get("content-length", "")).isdecimal():
                _refuse_over(float(length), limit)
        except HTTPException as refusal:
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code)
        await app(scope, counted, with_headers)

    def _refuse_unforeseen_network(self, scope: Scope) -> None:
        """An app for loopback has no secret, but another server may run it on any address."""
        reached = _address((scope.get("server") or [""])[0])
        if self._secret is None and reached and not reached.is_loopback:
            raise HTTPException(
                403, "This app was made for loopback. To share it, make it with host='0.0.0.0'."
            )

    def _refuse_strangers(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        match = _HOST.fullmatch(host)
        name = (match["six"] or match["name"]) if match else ""
        # A site can point its own name at this machine, but it cannot take an address for a name.
        if not match or not (name in self._names or (self._any_address and _address(name))):
            raise HTTPException(
                403, "The app does not answer to this Host. Use the one it printed."
            )
        # The port is part of an origin: another local server is another site.
        foreign = headers.get("origin", f"http://{host}").lower() != f"http://{host}"
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-dest") != "document"
        )
        if foreign or embedded:
            raise HTTPException(403, "The app refuses requests from another Origin.")


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _refuse_over(size: float, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The request is over the limit of {limit / 2**20:g} MiB.")
