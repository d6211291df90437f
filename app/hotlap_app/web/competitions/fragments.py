"""The parts of a competition's page that are the same for many views, and would take most of their time."""

from markupsafe import Markup

from hotlap_app.boards import cache
from hotlap_app.web.common.templates import macros
from hotlap_app.workflows.competitions.standings import Placing
from hotlap_app.workflows.competitions.summaries import Detail
from hotlap_protocol.units import format_seconds

_TABLES = cache.Section[Markup](lambda table: 2 * len(table))


def problem_table(competition: Detail, *, for_organizer: bool) -> Markup:
    return _TABLES.once(
        (competition.slug, for_organizer),
        (competition.problems, competition.timezone),
        lambda: macros("competitions/parts.html").problem_table(competition),
    )


def cell(placing: Placing | None) -> str:
    """HTML that holds only numbers. A page has thousands, and a template takes five times as long."""
    if placing is None:
        return '<td class="number"><span class="muted">&ndash;</span></td>'
    mark = ' class="first"' if placing.rank == 1 else ""
    return (
        f'<td class="number"><span{mark}>{placing.points:.2f}</span> '
        f'<small class="below">#{placing.rank}, {format_seconds(placing.score)}</small></td>'
    )
