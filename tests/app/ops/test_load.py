"""The load benchmark, tiny. It checks that nothing is lost and that every board is right, and no times."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.crowd.seed import Crowd
from benchmarks.load import seed
from benchmarks.load.groups import GROUPS, figures
from benchmarks.load.run import Plan
from benchmarks.load.stack import serving

SIZE = seed.Size(submissions=200, users=20, workers=2)
PLAN = Plan(seconds=0.1, queued=20, pages=10, wakeups=2, repeats=1, crowd=Crowd(3, 60, 10), burst=20)


@pytest.mark.parametrize(
    ("groups", "processes"),
    [(("intake", "boards", "live"), 1), pytest.param(GROUPS, 2, marks=pytest.mark.extras)],
)
def test_the_rows_are_measured_on_a_site_that_is_right(
    services_folder, database_url, broker_url, groups, processes
):
    async def measure(stack):
        return {figure.what: figure.value async for figure in figures(stack, PLAN, groups)}

    seed.fill(database_url, SIZE)
    with serving(services_folder, SIZE, database_url, broker_url, processes) as stack:
        with ThreadPoolExecutor() as thread:  # a browser's test may have left its loop in this one
            found = thread.submit(asyncio.run, measure(stack)).result()
        assert found["Intake"].endswith(", 0 of 20 lost")
        assert "Board page, anywhere, beside 10 live pages" in found
        assert stack.sql("SELECT count(*) > 200, count(*) = count(DISTINCT job_id) FROM evaluations") == [
            (True, True)
        ]
