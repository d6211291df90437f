"""The groups of rows, in the order in which they run."""

from collections.abc import AsyncIterator, Collection

from benchmarks.load import boards, crowd, jobs, live, routes
from benchmarks.load.actors import Fleet
from benchmarks.load.run import Figure, Plan, Run
from benchmarks.load.stack import Stack

GROUPS = {
    "wakeups": jobs.wakeups,
    "intake": jobs.intake,
    "claims": jobs.claims,
    "boards": boards.rows,
    "live": live.rows,
    "routes": routes.rows,
    "memory": live.memory,
    "crowd": crowd.rows,
}


async def figures(stack: Stack, plan: Plan, names: Collection[str]) -> AsyncIterator[Figure]:
    run = Run(stack, plan, Fleet(stack), [site.megabytes() for site in stack.sites])
    await run.fleet.join()
    for name, rows in GROUPS.items():
        if name in names:
            async for figure in rows(run):
                yield figure
