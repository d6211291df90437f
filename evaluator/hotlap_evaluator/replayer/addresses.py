"""Keeps the addresses that a runner uses free for its recordings, whose arguments hold them."""

from itertools import pairwise
from pathlib import Path

from hotlap_evaluator.exchange.blocks import round_up
from hotlap_evaluator.exchange.cuda import query
from hotlap_evaluator.exchange.ranges import HIGHEST_ADDRESS

_LOWEST_ADDRESS = 0x3_0000_0000  # the driver keeps its own memory below
_STEP = 32 << 20  # the driver takes a wish for an address only at a multiple of this


def reserve_runners_addresses() -> None:
    """Call straight after the context is made, before anything else is allocated."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    taken = [[int(address, 16) for address in line.split()[0].split("-")] for line in lines]
    for (_, low), (high, _) in pairwise([[0, 0], *taken]):
        low, high = round_up(max(low, _LOWEST_ADDRESS), _STEP), min(high, HIGHEST_ADDRESS) // _STEP * _STEP
        if low < high:
            query("cuMemAddressReserve", high - low, 0, low, 0)
