"""What a competitor has left, for a terminal or a chat. It reads the API's JSON."""

import math
from typing import Any

from hotlap_protocol.plaintext.tables import Table


def heading(allowance: Any) -> str:
    team = f", with {allowance['team']}" if allowance["team"] else ""
    return f"In {allowance['competition']}{team}" if allowance["competition"] else "Your quotas"


def meter_table(meters: Any) -> Table:
    rows = [
        (
            one["title"],
            f"{one['used']:,.0f}",
            "off" if one["limit"] is None else f"{one['limit']:,}",
            "" if one["left"] is None else f"{math.ceil(one['left']):,}",
        )
        for one in meters
    ]
    titles = ("Quota", "Used", "Limit", "Left")
    return Table(titles, rows, titles[1:])
