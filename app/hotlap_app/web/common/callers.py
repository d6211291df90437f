"""Who is behind a request to the API."""

from contextlib import suppress
from typing import Annotated

from fastapi import Depends

from hotlap_app.accounts import api_tokens, users
from hotlap_app.core.errors import HotlapError
from hotlap_app.models.accounts import User
from hotlap_app.web.common.dependencies import AnyBearerToken, BearerToken, Db


def _caller(token: BearerToken, db: Db) -> User:
    return api_tokens.authenticate(db, token)


def _any_caller(token: AnyBearerToken, db: Db) -> User | None:
    return None if token is None else api_tokens.authenticate(db, token)


def reader_of(token: AnyBearerToken, db: Db) -> User | None:
    with suppress(HotlapError):
        return _any_caller(token, db)
    return None


Caller = Annotated[User, Depends(_caller)]
AnyCaller = Annotated[User | None, Depends(_any_caller)]
"""None with no token."""
Reader = Annotated[User | None, Depends(reader_of)]
"""None also with a bad token, for a route that never refuses one."""


async def organizer(user: Caller) -> User:
    return users.require_organizer(user)


ApiOrganizer = Annotated[User, Depends(organizer)]
