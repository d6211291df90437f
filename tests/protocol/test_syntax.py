import time
from concurrent.futures import ThreadPoolExecutor

from hotlap_protocol import syntax


class Litter:
    """Collecting it lets another thread run in the middle of a parse."""

    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.001)


def test_threads_can_parse_at_once():
    def parse(depth):
        if depth:
            return parse(depth - 1)
        Litter()
        return len(syntax.parse("x = f(1, [2, 3])\n" * 500).body)

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(parse, range(20))) == {500}
