"""Signing up, in and out."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from hotlap_app.accounts import passwords, sessions, users
from hotlap_app.accounts.models import User
from hotlap_app.accounts.visitor import COOKIE, CSRF_CHECK, AnyVisitor, Visitor, set_cookie
from hotlap_app.errors import HotlapError
from hotlap_app.settings import Settings
from hotlap_app.web.dependencies import Db, SiteSettings
from hotlap_app.web.templates import render
from hotlap_protocol.base import printable

router = APIRouter(include_in_schema=False)

Field = Annotated[str, Form()]
Next = Annotated[str, Query(alias="next")]
_LOCAL_PATH = re.compile(r"/(?!/)[\w./-]{0,200}", re.ASCII)


@router.get("/signup")
def signup_form(request: Request, visitor: AnyVisitor, settings: SiteSettings, back: Next = "/") -> Response:
    return _blank_form(request, visitor, settings, "accounts/signup.html", back)


@router.get("/signin")
def signin_form(request: Request, visitor: AnyVisitor, settings: SiteSettings, back: Next = "/") -> Response:
    return _blank_form(request, visitor, settings, "accounts/signin.html", back)


@router.post("/signup", dependencies=[CSRF_CHECK])
def sign_up(
    request: Request, db: Db, settings: SiteSettings, name: Field = "", password: Field = "", back: Next = "/"
) -> Response:
    return _enter(
        request, db, settings, "accounts/signup.html", back, name, lambda: users.sign_up(db, name, password)
    )


@router.post("/signin", dependencies=[CSRF_CHECK])
def sign_in(
    request: Request, db: Db, settings: SiteSettings, name: Field = "", password: Field = "", back: Next = "/"
) -> Response:
    return _enter(
        request,
        db,
        settings,
        "accounts/signin.html",
        back,
        name,
        lambda: users.authenticate(db, name, password),
    )


@router.post("/signout", dependencies=[CSRF_CHECK])
def sign_out(visitor: AnyVisitor, db: Db) -> Response:
    sessions.end(db, visitor.cookie)
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response


def signed_in_redirect(request: Request, db: Session, settings: Settings, user: User, path: str) -> Response:
    response = RedirectResponse(path, 303)
    set_cookie(request, response, settings, sessions.start(db, user, timedelta(days=settings.session_days)))
    return response


def _enter(
    request: Request,
    db: Session,
    settings: Settings,
    template: str,
    back: str,
    name: str,
    identify: Callable[[], User],
) -> Response:
    try:
        user = identify()
    except HotlapError as error:
        return _form(request, template, back, name, error)
    sessions.end(db, request.cookies[COOKIE])
    return signed_in_redirect(request, db, settings, user, _local(back))


def _blank_form(request: Request, visitor: Visitor, settings: Settings, template: str, back: str) -> Response:
    if visitor.user is not None:
        return RedirectResponse(_local(back), 303)
    response = _form(request, template, back)
    if not request.cookies.get(COOKIE):
        set_cookie(request, response, settings, visitor.cookie)
    return response


def _form(
    request: Request, template: str, back: str, name: str = "", error: HotlapError | None = None
) -> Response:
    return render(
        request,
        template,
        status=error.status if error else 200,
        error=error,
        name=printable(name[:100]),
        back=_local(back),
        min_password=passwords.MIN_LENGTH,
    )


def _local(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"
