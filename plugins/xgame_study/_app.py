"""The web app: whose link a request carries, and what each link does."""

import asyncio
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from xgame import UsageError, XgameError, notice
from xgame_study import _joining, _organising, _pages, _status
from xgame_study._joining import RefusedError, Visitor, hashed, is_id
from xgame_study._options import code_in, ending
from xgame_study._rate_limits import Rate, small_form
from xgame_study._sizes import RANGES
from xgame_study._store import Person, Settings, Study, Transaction, new_secret
from xgame_study._wording import Wording

T = TypeVar("T")
Form = Mapping[str, str]

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_ID_NAMES = ("participant", "PROLIFIC_PID", "workerId")


def _number(form: Form, name: str) -> int:
    return int(value) if re.fullmatch("[0-9]{1,9}", value := form.get(name, "")) else -1


def _redirect(to: str, status: int = 303) -> Response:
    """Addresses are relative, so that a proxy may put the study under any host and path."""
    return RedirectResponse(to, status, _HEADERS)


class _Site:
    def __init__(self, study: Study) -> None:
        self._study, self._lock = study, asyncio.Lock()
        self._cookie = f"xgame-{study.plan['id']}"
        self._links = {(kind, hashed(study.plan[kind])): 0 for kind in ("organiser", "crowd")}
        self._rate_by_link, self._rate_by_address = Rate(20, 100), Rate(2, 100)
        with study.opened() as stored:
            self._load_links(stored)
            self._settings(stored)

    async def _locked(self, work: Callable[..., T], *arguments: Any) -> T:
        """One at a time, since SQLite's own waiting is unfair."""
        async with self._lock:
            return await run_in_threadpool(work, *arguments)

    async def _stored(self, work: Callable[..., T], *arguments: Any, writing: bool = False) -> T:
        """Call ``work`` in a transaction. Nothing is sent before that is on the disk."""

        def transact() -> T:
            with self._study.opened(writing) as stored:
                return work(stored, *arguments)

        return await self._locked(transact)

    def _load_links(self, stored: Transaction) -> None:
        self._links |= {("p", hashed(token)): number for token, number in stored.tokens().items()}

    def _settings(self, stored: Transaction) -> Settings:
        settings = stored.settings()
        self._wording = Wording(self._study.plan, settings.wording)
        return settings

    async def _authorise(self, request: Request, kind: str) -> int:
        """The person whose link this is. Invalid links use up no participant's rate limit."""
        link = kind, hashed(request.path_params["token"])
        found = self._links.get(link)
        if found is None or kind == "crowd":
            self._rate_by_address.spend((found, request.client and request.client.host))
        else:
            self._rate_by_link.spend(found)
        if found is None and kind == "p":  # The organiser may have just made it.
            await self._stored(self._load_links)
        if link not in self._links:
            raise RefusedError(404, "bad_link")
        return self._links[link]

    def _page(self, screen: str, status: int = 200, **values: Any) -> Response:
        return HTMLResponse(_pages.page(self._wording, screen, **values), status, _HEADERS)

    def _leaving(self, screen: str, url: str | None, send: bool, **values: Any) -> Response:
        """A page that moves on by itself. Browsers refuse a form's redirect to another site."""
        response = self._page(screen, url=url, **values)
        if url and send:
            response.headers["Refresh"] = f"2; url={url}"
        return response

    def _declined(self, settings: Settings) -> Response:
        url = settings.declined_url
        return self._leaving("message", url, True, text="declined", code=code_in(url))

    async def refusal(self, _: Request, error: Exception) -> Response:
        if not isinstance(error, RefusedError):
            notice(str(error))
            error = RefusedError(503, "not_saved")
        response = self._page("message", error.status, text=error.text)
        if error.status == 429:
            response.headers["Retry-After"] = "1"
        return response

    async def unknown(self, request: Request) -> Response:
        if found := re.fullmatch(r"(p|join|organiser)/([\w-]+)/", request.path_params["rest"]):
            query = request.url.query
            return _redirect(f"../{found[2]}{'?' * bool(query)}{query}", 307)
        self._rate_by_address.spend((None, request.client and request.client.host))
        raise RefusedError(404, "bad_link")

    async def personal(self, request: Request) -> Response:
        number = await self._authorise(request, "p")
        if request.method == "POST":
            return await self._stored(self._answer, number, await small_form(request), writing=True)
        return await self._stored(self._show, number, "finished" in request.query_params)

    def _check_may_answer(self, person: Person, settings: Settings) -> None:
        if person.freed:
            raise RefusedError(409, "place_freed")
        if settings.closed == "to all" or (settings.closed != "no" and not person.begun):
            raise RefusedError(409, "closed")

    def _show(self, stored: Transaction, number: int, just_finished: bool) -> Response:
        person, settings = stored.person(number), self._settings(stored)
        if person.finished:
            code, url = ending(person, settings)
            return self._leaving("finished", url, just_finished, code=code)
        self._check_may_answer(person, settings)
        if self._wording["consent"] and not person.consented:
            return self._page("join", ask_id=False)
        trials, position = stored.trials(person.place), stored.position(number)
        return self._page("item", **_pages.item(self._wording, trials, position, not person.begun))

    def _answer(self, stored: Transaction, number: int, form: Form) -> Response:
        person, settings = stored.person(number), self._settings(stored)
        if form.get("consent") == "no":
            return self._declined(settings)
        if form.get("consent") == "yes":
            self._check_may_answer(person, settings)
            stored.consent(number)
            return _redirect(person.token)
        position, label = _number(form, "position"), _number(form, "label")
        due = stored.position(number)
        if (
            not 0 <= position <= min(due, person.total - 1)
            or label not in self._study.plan["offered"]
        ):
            raise RefusedError(400, "bad_request")
        if position == due:  # An earlier one is a double click or a retry, and is ignored.
            self._check_may_answer(person, settings)
            # A consent text that was added meanwhile does not cost the answer on the screen.
            if self._wording["consent"] and not person.begun:
                raise RefusedError(400, "bad_request")
            stored.record([(number, position, label)])
        return _redirect(person.token + "?finished" * stored.person(number).finished)

    async def crowd(self, request: Request) -> Response:
        """A place is given on a POST, so that a link preview takes none.

        The form and its cookie carry a secret, which makes a second POST the same visitor's even
        if the reply to the first never arrived.
        """
        await self._authorise(request, "crowd")
        posted, query = request.method == "POST", request.query_params
        form = await small_form(request) if posted else {}
        earlier = (v for k, v in request.cookies.items() if k.startswith(f"{self._cookie}-"))
        sent = (request.cookies.get(self._cookie, ""), form.get("secret", ""))
        secrets = [each for each in sent if re.fullmatch(r"[\w-]{32}", each, re.A)] or [
            new_secret()
        ]
        given = [form.get("participant", "")] if posted else [query.get(n, "") for n in _ID_NAMES]
        # A placeholder that the platform has not filled in counts as nothing.
        platform_id, study_id, session_id = (
            next(filter(is_id, map(str.strip, each)), "")
            for each in (given, [query.get("STUDY_ID", "")], [query.get("SESSION_ID", "")])
        )
        visitor = Visitor(platform_id, study_id, session_id, [*secrets, *earlier])
        if posted:
            response = await self._stored(self._join, visitor, form, writing=True)
        else:
            response = await self._stored(self._welcome, visitor)
        secure = request.url.scheme == "https"
        response.set_cookie(self._cookie, secrets[0], 90 * 86400, httponly=True, secure=secure)
        return response

    def _welcome(self, stored: Transaction, visitor: Visitor) -> Response:
        people, settings = stored.people().values(), self._settings(stored)
        own = visitor.own(people)
        if own and visitor.platform_id:
            return _redirect(f"../p/{own.token}")
        if not own:
            _joining.vacancy(people, settings)
        # Without an id in the link, it may be the next person at a shared computer.
        platform_id = own.platform_id if own else visitor.platform_id
        return self._page("join", platform_id=platform_id, secret=visitor.secrets[0])

    def _join(self, stored: Transaction, visitor: Visitor, form: Form) -> Response:
        settings, consented = self._settings(stored), form.get("consent") == "yes"
        if form.get("consent") == "no":
            return self._declined(settings)
        if not visitor.platform_id or (self._wording["consent"] and not consented):
            typed, wrong = form.get("participant", ""), not visitor.platform_id
            return self._page(
                "join", 400, platform_id=typed, secret=visitor.secrets[0], wrong=wrong
            )
        person = _joining.join(stored, visitor, consented)
        self._links["p", hashed(person.token)] = person.number
        return _redirect(f"../p/{person.token}")

    async def organiser(self, request: Request) -> Response:
        await self._authorise(request, "organiser")
        if "preview" in request.query_params:
            return await self._stored(self._preview)
        folder, problem = self._study.path.parent, ""
        if request.method == "POST":
            try:
                await self._locked(self._organise, await small_form(request))
                return _redirect(request.path_params["token"])
            except XgameError as error:
                problem = str(error)
        found = await self._locked(_status.status, folder)
        shown = {"summary": _status.summary(found), "ago": _status.ago, "ranges": RANGES}
        html = _pages.organiser(found=found, problem=problem, **shown)
        return HTMLResponse(html, 400 if problem else 200, _HEADERS)

    def _preview(self, stored: Transaction) -> Response:
        self._settings(stored)
        return HTMLResponse(_pages.preview(self._wording, stored.trials(1)), 200, _HEADERS)

    def _organise(self, form: Form) -> None:
        """Each form names the state that it wants, so sending it twice changes nothing more."""
        folder = self._study.path.parent
        if "free" in form:
            _organising.free(folder, [_number(form, "free")])
        elif "readers" in form:
            _organising.add_readers(folder, _number(form, "readers"))
        elif re.fullmatch(r"[0-9]*\.?[0-9]+", form.get("idle", "")):
            _organising.configure(folder, idle=float(form["idle"]))
        elif form.get("closed") == "no":
            _organising.reopen(folder)
        elif form.get("closed") in ("to newcomers", "to all"):
            _organising.close(folder, now=form["closed"] == "to all")
        else:
            raise UsageError("Nothing was changed. Fill in a number, and try again.")


def app(study: Study) -> Starlette:
    site = _Site(study)
    paths = {
        "/p/{token}": site.personal,
        "/join/{token}": site.crowd,
        "/organiser/{token}": site.organiser,
        "/{rest:path}": site.unknown,
    }
    return Starlette(
        routes=[Route(path, handle, methods=["GET", "POST"]) for path, handle in paths.items()],
        exception_handlers={RefusedError: site.refusal, XgameError: site.refusal},
    )
