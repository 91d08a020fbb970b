"""The secret that an app asks for when other machines can reach it."""

import hmac
import os
import re
import secrets

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import Scope

from attrilens.errors import InputError

VARIABLE = "ATTRILENS_SECRET"
COOKIE_SECONDS = 30 * 24 * 3600

_FIT_FOR_A_LINK = re.compile(r"[A-Za-z0-9_-]{16,}")
_DETAIL = (
    "The app's secret is missing or out of date. Open the link that attrilens printed when it "
    "last started. A program sends the header 'Authorization: Bearer SECRET'."
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Open the printed link · attrilens</title>
<main>
<h1>Open the link that attrilens printed</h1>
<p>This app asks for a secret, and yours is missing or out of date.
<p>The link is in the terminal that runs the app. Open all of it, with the part after
<code>?secret=</code>. If someone else runs the app, ask them for it.
<p>A restart makes a new link. The answers that you saved are kept.
</main>
"""


class Secret:
    """A browser brings it once, in a link, and gets a cookie. A program sends it in a header.

    Attributes
    ----------
    value : str
        That of the environment's `VARIABLE` if `is_fixed`, and otherwise random.
    """

    def __init__(self) -> None:
        fixed = os.environ.get(VARIABLE)
        if fixed and not _FIT_FOR_A_LINK.fullmatch(fixed):
            raise InputError(
                f"{VARIABLE} takes 16 or more ASCII letters, digits, '-' and '_'. "
                "Unset it to get a random secret."
            )
        self.value, self.is_fixed = fixed or secrets.token_hex(24), bool(fixed)
        self._single_use: str | None = None

    def single_use(self) -> str:
        """A stand-in for one link, to go on a browser's command line, which others can read."""
        self._single_use = secrets.token_hex(24)
        return self._single_use

    def intercept(self, scope: Scope) -> Response | None:
        """What to answer in the app's place, or None if the request may go on to it."""
        request = HTTPConnection(scope)
        if (linked := request.query_params.get("secret")) is not None:
            scope["query_string"] = b""  # A server writes its access log from this.
            return self._follow_link(request, linked) if scope["path"] == "/" else _refusal(request)
        scheme, _, sent = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(sent.strip(), self.value):
            return None
        name, value = self._cookie(request)
        return None if _same(request.cookies.get(name, ""), value) else _refusal(request)

    def _follow_link(self, request: HTTPConnection, linked: str) -> Response:
        """Right or wrong, the secret leaves the address bar before a page could refer to it."""
        response = RedirectResponse("/", 303, {"Cache-Control": "no-store"})
        if self._single_use and _same(linked, self._single_use):
            self._single_use, linked = None, self.value
        if _same(linked, self.value):
            # A strict cookie would be held back from a link that is followed in a mail or a chat.
            name, value = self._cookie(request)
            response.set_cookie(name, value, COOKIE_SECONDS, httponly=True, samesite="lax")
        return response

    def _cookie(self, request: HTTPConnection) -> tuple[str, str]:
        """Its name and value. All ports of a machine share their cookies, so it names its own."""
        port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
        name = f"attrilens-{port[1] if port else 80}"
        return name, hmac.new(self.value.encode(), name.encode(), "sha256").hexdigest()


def _same(given: str, known: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), known.encode())


def _refusal(request: HTTPConnection) -> Response:
    headers = {"WWW-Authenticate": "Bearer"}
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(_PAGE, 401, headers)
    return JSONResponse({"detail": _DETAIL}, 401, headers)
