"""Who is behind a browser's request, and whether a form really came from our page.

One cookie does both jobs. Before sign-in it is random and stands for nobody; sign-in replaces it.
Each form carries a value derived from it, which another site can neither read nor compute.
"""

import hmac
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, Form, Request, Response

from hotlap_app.accounts import sessions, users
from hotlap_app.core.errors import ForbiddenError, UnauthenticatedError
from hotlap_app.core.settings import Settings
from hotlap_app.core.tokens import new_token
from hotlap_app.models.accounts import User
from hotlap_app.web.common.dependencies import Db

COOKIE = "hotlap_session"


@dataclass(frozen=True)
class Visitor:
    cookie: str
    name: str | None
    """Plain text, since an error page shows it after the transaction has ended."""
    user: User | None
    is_organizer: bool = False

    @property
    def csrf_token(self) -> str:
        return hmac.new(self.cookie.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def set_cookie(
    request: Request,
    response: Response,
    settings: Settings,
    value: str,
    *,
    name: str = COOKIE,
    seconds: int = 0,
) -> None:
    response.set_cookie(
        name,
        value,
        max_age=seconds or int(timedelta(days=settings.session_days).total_seconds()),
        httponly=True,
        samesite="lax",
        secure=settings.secure_cookies or request.url.scheme == "https",
    )


def visitor_of(request: Request, db: Db) -> Visitor:
    cookie = request.cookies.get(COOKIE)
    user = sessions.user_of(db, cookie) if cookie else None
    request.state.visitor = visitor = Visitor(
        cookie or new_token("hla"), user.name if user else None, user, user is not None and user.is_organizer
    )
    return visitor


AnyVisitor = Annotated[Visitor, Depends(visitor_of)]


async def _signed_in(visitor: AnyVisitor) -> User:
    if visitor.user is None:
        raise UnauthenticatedError("Sign in first.")
    return visitor.user


async def _check_csrf(request: Request, visitor: AnyVisitor, csrf_token: Annotated[str, Form()] = "") -> None:
    # A sibling host can plant a cookie that it knows, but it cannot forge this header.
    from_elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if from_elsewhere or not hmac.compare_digest(
        csrf_token.encode(errors="replace"), visitor.csrf_token.encode()
    ):
        raise ForbiddenError(
            "This form has expired, or came from another site. Reload the page and try again."
        )


SignedIn = Annotated[User, Depends(_signed_in)]
CSRF_CHECK = Depends(_check_csrf)


async def organizer(user: SignedIn) -> User:
    return users.require_organizer(user)


Organizer = Annotated[User, Depends(organizer)]
