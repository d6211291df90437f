"""What a route can ask for: the settings, a transaction, a bearer token."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Annotated, TypeVar

import anyio
from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.orm import Session, sessionmaker

from hotlap_app.core.database import ARRIVED
from hotlap_app.core.errors import UnauthenticatedError
from hotlap_app.core.settings import Settings
from hotlap_app.jobs.backlog import Backlog
from hotlap_app.web.common.capacity import Capacity, Traffic, traffic_at
from hotlap_app.web.common.event_hub import EventHub

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Site:
    settings: Settings
    sessions: sessionmaker[Session]
    capacity: Capacity
    backlog: Backlog
    hub: EventHub

    @asynccontextmanager
    async def turn(self, traffic: Traffic) -> AsyncIterator[None]:
        with self.backlog.call() if traffic is Traffic.WORKERS else nullcontext():
            async with self.capacity.of(traffic):
                yield

    async def run(self, work: Callable[[Session], _Value], traffic: Traffic = Traffic.OTHER) -> _Value:
        """One short transaction, for a reply that outlasts the request's own."""

        def in_transaction() -> _Value:
            with self.sessions.begin() as db:
                return work(db)

        async with self.turn(traffic):
            return await run_in_threadpool(in_transaction)


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _settings(request: Request) -> Settings:
    return site_of(request).settings


async def _mark_upload(request: Request) -> None:
    request.state.traffic = Traffic.UPLOADS


async def _transaction(request: Request) -> AsyncIterator[Session]:
    site, arrived = site_of(request), time.monotonic()
    async with site.turn(getattr(request.state, "traffic", None) or traffic_at(request.scope["path"])):
        db = site.sessions(info={ARRIVED: arrived})
        try:
            yield db
            if db.in_transaction():
                await run_in_threadpool(db.commit)
        finally:
            if db.in_transaction():
                with anyio.CancelScope(shield=True):
                    await run_in_threadpool(db.close)


async def _any_bearer_token(
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str | None:
    return credentials.credentials if credentials else None


AnyBearerToken = Annotated[str | None, Depends(_any_bearer_token)]


async def bearer_token(token: AnyBearerToken) -> str:
    if token is None:
        raise UnauthenticatedError("A token is needed. Send the header 'Authorization: Bearer TOKEN'.")
    return token


UPLOAD = Depends(_mark_upload)
"""The first dependency of a route that takes a submission."""
SiteSettings = Annotated[Settings, Depends(_settings)]
Db = Annotated[Session, Depends(_transaction, scope="function")]
"""The request's transaction. It commits before the reply is sent, and rolls back if the route raises."""
BearerToken = Annotated[str, Depends(bearer_token)]
