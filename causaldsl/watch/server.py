"""The server: one page on loopback, at an address that other users and sites cannot guess."""

import asyncio
import secrets
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from causaldsl.errors import UsageError
from causaldsl.reporting.writers.html import templates
from causaldsl.watch.board import Choice
from causaldsl.watch.following import LiveReport

_LOOPBACK = "127.0.0.1"
_PRIVATE = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{}'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def serve(live: LiveReport, title: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. `announce` is given the page's address; port 0 takes a free one."""
    try:
        listening = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot serve on port {port}: {reason}; leave out --port") from None
    with listening:
        port, key = listening.getsockname()[1], secrets.token_urlsafe(16)
        app = _only_from_itself(_application(live, title, key), port)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", server_header=False)
        announce(f"http://{_LOOPBACK}:{port}/{key}/")
        asyncio.run(_Server(config, live).serve([listening]))


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, live: LiveReport) -> None:
        super().__init__(config)
        self._live = live

    async def main_loop(self) -> None:
        """If following the files fails, the server stops rather than show an old page."""
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._live.follow())
            await super().main_loop()
            self._live.end()
            following.cancel()


def _only_from_itself(app: ASGIApp, port: int) -> ASGIApp:
    """Another host's name means DNS rebinding, and another origin means another site's script."""
    hosts = {f"{name}:{port}" for name in (_LOOPBACK, "localhost")}

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        own = f"http://{headers.get(b'host')}"
        is_own = headers.get(b"host") in hosts and headers.get(b"origin", own) == own
        refusal = PlainTextResponse(f"This page is served to {_LOOPBACK}:{port} alone.", 403)
        await (app if is_own else refusal)(scope, receive, send)

    return guarded


def _application(live: LiveReport, title: str, key: str) -> Starlette:
    pages = templates("causaldsl.watch")

    async def page(request: Request) -> Response:
        nonce = secrets.token_urlsafe(16)
        html = pages.get_template("live.html").render(title=title, nonce=nonce)
        return HTMLResponse(
            html, headers=_PRIVATE | {"Content-Security-Policy": _POLICY.format(nonce)}
        )

    async def state(request: Request) -> Response:
        """It is answered when there is a version other than the one that the page has."""
        await live.changed_since(request.path_params["version"])
        content = {
            "version": live.version,
            "isOver": live.is_over,
            "isStale": live.is_stale,
            "error": live.error or ("" if live.is_stale else live.report.error),
            "isFaulty": bool(live.error),
            "warnings": "\n".join([*live.model_warnings, *live.report.warnings]),
            "report": live.report.html,
        }
        return JSONResponse(content, headers=_PRIVATE)

    async def board(request: Request) -> Response:
        try:
            asked = await request.json()
            choice = Choice(
                int(asked["effect"]), frozenset(asked["covariates"]), int(asked["path"])
            )
        except (KeyError, OverflowError, TypeError, ValueError):
            return PlainTextResponse("This is no choice of the page's.", 400)
        view = await live.view(choice)
        html = pages.get_template("board.html").render(view=view) if view else ""
        effect, covariates, path = view.choice if view else choice
        kept = {"effect": effect, "covariates": [*covariates], "path": path}
        return JSONResponse({"html": html, "choice": kept}, headers=_PRIVATE)

    return Starlette(
        routes=[
            Route(f"/{key}/", page),
            Route(f"/{key}/state/{{version:int}}", state),
            Route(f"/{key}/board", board, methods=["POST"]),
        ]
    )
