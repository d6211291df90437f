from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from hotlap_app.accounts.rate_limits import Limit, forget_full
from hotlap_app.core.errors import RateLimitedError

HOURLY = Limit("test", burst=3, every=timedelta(hours=1))


def hours_to_wait(site, key="a"):
    try:
        with site.transaction() as db:
            HOURLY.take(db, key)
    except RateLimitedError as error:
        return round(error.retry_after / 3600, 1)
    return 0


def let_pass(site, interval):
    site.sql(f"UPDATE rate_buckets SET full_at = full_at - interval '{interval}'")


def test_a_limit_holds_under_parallel_uses_and_refills(site):
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(lambda _: hours_to_wait(site), range(6))) == [0, 0, 0, 1, 1, 1]
    assert hours_to_wait(site, "b") == 0
    let_pass(site, "90 minutes")
    with site.transaction() as db:
        forget_full(db)
    assert site.sql("SELECT count(*) FROM rate_buckets") == [(1,)]
    assert [hours_to_wait(site) for _ in range(2)] == [0, 0.5]
    let_pass(site, "1 year")
    assert [hours_to_wait(site) for _ in range(4)] == [0, 0, 0, 1]
