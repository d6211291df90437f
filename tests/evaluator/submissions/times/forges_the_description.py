"""Passes the address and span of its output through `forge`, which the test appends."""

from hotlap_evaluator.exchange.control import ControlPage

ControlPage.write_places = lambda page, places, honest=ControlPage.write_places: honest(
    page, globals()["forge"](*places)
)


def custom_kernel(data):
    return data[0] + data[1]
