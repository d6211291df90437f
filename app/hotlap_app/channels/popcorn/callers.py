"""Who is behind a request of popcorn-cli. Its `cli_id` is a Hotlap API token."""

from typing import Annotated

from fastapi import Depends, Header, Request

from hotlap_app.accounts import api_tokens
from hotlap_app.core.errors import UnauthenticatedError
from hotlap_app.models.accounts import User
from hotlap_app.web.common.addresses import public_url
from hotlap_app.web.common.dependencies import Db


def how_to_get_a_token(request: Request) -> str:
    return (
        f"Sign in at {public_url(request)}/account and make an API token. "
        "Then write the line 'cli_id: TOKEN' into ~/.popcorn.yaml. "
        "Keep POPCORN_API_URL set, or popcorn-cli sends that token to GPU MODE's server."
    )


def _any_caller(request: Request, db: Db, x_popcorn_cli_id: Annotated[str, Header()] = "") -> User | None:
    try:
        return api_tokens.authenticate(db, x_popcorn_cli_id) if x_popcorn_cli_id else None
    except UnauthenticatedError as error:
        message = f"This cli_id is not a token of this site. {how_to_get_a_token(request)}"
        raise UnauthenticatedError(message) from error


AnyCaller = Annotated[User | None, Depends(_any_caller)]


async def _caller(request: Request, user: AnyCaller) -> User:
    if user is None:
        raise UnauthenticatedError(f"A token is needed. {how_to_get_a_token(request)}")
    return user


Caller = Annotated[User, Depends(_caller)]
