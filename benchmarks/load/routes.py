"""The other pages and routes, one request at a time, to show which grow with the database."""

import statistics
import time
from collections.abc import AsyncIterator

from benchmarks.load import seed
from benchmarks.load.actors import bearer, cookie
from benchmarks.load.run import Figure, Run
from benchmarks.load.wire import Connection

_USER = 1
_AS_COMPETITOR = (
    "/",
    "/problems/{problem}",
    "/competitions",
    "/competitions/{cup}",
    "/competitions/{team_cup}",
    "/submissions",
    "/submissions/{finished}",
    "/submissions/{queued}",
    "/users/user{user}",
    "/account",
    "/status",
    "/api/v1/problems",
    "/api/v1/records",
    "/api/v1/me/submissions",
    "/api/v1/submissions/{finished}",
    "/api/v1/submissions/{queued}",
)
_AS_ORGANIZER = (
    "/organize/competitions/{cup}",
    "/organize/competitions/{team_cup}",
    "/organize/problems",
    "/organize/problems/{problem}",
    "/organize/reviews",
    "/organize/submissions",
    "/organize/submissions?competition={cup}&problem={problem}",
    "/organize/users",
)


async def rows(run: Run) -> AsyncIterator[Figure]:
    """A result enters before each request, so that none is answered from what the last one left."""
    await run.fill_queue(run.plan.queued + run.plan.repeats * len(_AS_COMPETITOR + _AS_ORGANIZER))
    queued = max(run.accepted)
    names = {"problem": seed.PROBLEM, "cup": seed.CUP, "team_cup": seed.TEAM_CUP, "user": _USER}
    for route in _AS_COMPETITOR + _AS_ORGANIZER:
        user = seed.ORGANIZER if route in _AS_ORGANIZER else _USER
        user = run.accepted[queued][0] if "{queued}" in route else user
        path = route.format(**names, finished=_USER, queued=queued)
        seconds = []
        for _ in range(run.plan.repeats):
            with Connection(run.stack.port(0)) as site:
                await run.fleet.judge(run.fleet.gpus[0], site)
                began = time.perf_counter()
                await site.get(path, {**cookie(user), **bearer(user)})
                seconds.append(time.perf_counter() - began)
        yield Figure(f"`{route}`", f"{statistics.median(seconds) * 1e3:.0f} ms")
