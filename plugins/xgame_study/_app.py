"""The web app. A page holds one message and the labels, and nothing else of the run."""

import asyncio
import hashlib
import re
import string
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from xgame import XgameError, notice
from xgame_report import render
from xgame_study._limits import Rate, small_form
from xgame_study._scores import failed_checks
from xgame_study._store import Study

T = TypeVar("T")

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_KEYS = "123456789" + string.ascii_lowercase
_ID_NAMES = ("participant", "PROLIFIC_PID", "workerId")
_UNKNOWN = "This link is not part of the study. Check that it was copied whole."


def _page(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(
        render(f"{name}.html", "xgame_study", ["keys.js"], **values), status, _HEADERS
    )


def _hashed(secret: str) -> bytes:
    """Looking up a hash takes no longer for a nearly right secret."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class _Site:
    def __init__(self, study: Study) -> None:
        self._study, self._turn = study, asyncio.Lock()
        self._secrets: dict[tuple[str, bytes], int] = {
            ("p", _hashed(person["token"])): number for number, person in study.people.items()
        }
        self._secrets |= {(kind, _hashed(study.plan[kind])): 0 for kind in ("organiser", "crowd")}
        self._known, self._strangers = Rate(20, 100), Rate(2, 100)

    async def _stored(self, work: Callable[..., T], *arguments: Any) -> T:
        """One at a time, since SQLite's own waiting is unfair."""
        async with self._turn:
            return await run_in_threadpool(work, *arguments)

    def _admit(self, request: Request, kind: str) -> int:
        """The person whose link this is. A stranger's requests never use up anyone else's."""
        found = self._secrets.get((kind, _hashed(request.path_params.get("token", ""))))
        if found is None or kind == "crowd":
            self._strangers.spend((found, request.client and request.client.host))
        else:
            self._known.spend(found)
        if found is None:
            raise HTTPException(404, _UNKNOWN)
        return found

    async def unknown(self, request: Request) -> Response:
        self._admit(request, "")
        raise AssertionError("No link is of this kind.")

    async def show(self, request: Request) -> Response:
        person, study = self._admit(request, "p"), self._study
        position, total = (
            await self._stored(study.position, person),
            len(study.people[person]["trials"]),
        )
        if position == total:
            return _page("done", code=study.people[person]["code"])
        return _page(
            "item",
            screen=study.screen(person, position),
            position=position,
            total=total,
            question=study.plan["question"],
            labels=study.labels,
            keys=_KEYS,
        )

    async def answer(self, request: Request) -> Response:
        person, study = self._admit(request, "p"), self._study
        form = await small_form(request)
        reached = min(
            await self._stored(study.position, person), len(study.people[person]["trials"]) - 1
        )
        position, label = (
            int(value) if re.fullmatch("[0-9]{1,9}", value := form.get(name, "")) else -1
            for name in ("position", "label")
        )
        if not (0 <= position <= reached and 0 <= label < len(study.labels)):
            raise HTTPException(400, "That is no answer to your item. Open your link again.")
        await self._stored(study.record, [(person, position, label)])
        return RedirectResponse(request.path_params["token"], 303, _HEADERS)

    async def join(self, request: Request) -> Response:
        """A place is given on a POST, so that a link preview takes none."""
        self._admit(request, "crowd")
        if request.method != "POST":
            given = (request.query_params.get(name) for name in _ID_NAMES)
            return _page("join", platform_id=next(filter(None, given), ""))
        platform_id = (await small_form(request)).get("participant", "").strip()
        if not re.fullmatch(r"[\w.@+-]{1,100}", platform_id):
            raise HTTPException(400, "That is no participant id. Go back, and copy it again.")
        person, new = await self._stored(self._study.claim, platform_id)
        if person is None:
            raise HTTPException(409, "The study is full. Thank you for your interest.")
        token, cookie = (
            self._study.people[person]["token"],
            f"xgame-{self._study.plan['id']}-{person}",
        )
        # An id is no secret, so it alone must not open someone's link.
        if not new and _hashed(request.cookies.get(cookie, "")) != _hashed(token):
            raise HTTPException(
                409,
                "This id has begun already. Go on in that browser, or ask the organiser.",
            )
        response = RedirectResponse(f"../p/{token}", 303, _HEADERS)
        response.set_cookie(
            cookie, token, max_age=90 * 86400, httponly=True, secure=request.url.scheme == "https"
        )
        return response

    async def organiser(self, request: Request) -> Response:
        self._admit(request, "organiser")
        study = self._study
        answers, claims = await self._stored(study.answers), await self._stored(study.claims)
        done, failed = Counter(person for person, _ in answers), failed_checks(study, answers)
        values = {"done": done, "failed": failed, "claims": claims, "crowd": study.plan["crowd"]}
        return _page("organiser", 200, people=study.people, **values)


async def _refusal(_: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        notice(str(error))
        error = HTTPException(503, "Nothing could be saved just now. Try again in a while.")
    response = _page("refusal", error.status_code, text=error.detail)
    response.headers.update(error.headers or {})
    return response


def app(study: Study) -> Starlette:
    site = _Site(study)
    routes = [
        Route("/p/{token}", site.show),
        Route("/p/{token}", site.answer, methods=["POST"]),
        Route("/join/{token}", site.join, methods=["GET", "POST"]),
        Route("/organiser/{token}", site.organiser),
        Route("/{rest:path}", site.unknown, methods=["GET", "POST"]),
    ]
    return Starlette(
        routes=routes, exception_handlers={HTTPException: _refusal, XgameError: _refusal}
    )
