"""A competition's settings as the fields of a form, and back."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from fastapi import Depends, Request

from hotlap_app.core.errors import HotlapError
from hotlap_protocol.competition import CompetitionError, CompetitionSpec, ProblemSpec, parse_competition

_TIMES = ("opens", "freeze", "deadline")
_PLAIN = ("slug", "title", "description", "timezone", "access", "team_size", "finalists")
_CHOSEN = "problem:"

BLANK = {"timezone": "UTC", "access": "public", "team_size": "1", "finalists": "5"}


async def _typed(request: Request) -> dict[str, str]:
    return {name: value for name, value in (await request.form()).items() if isinstance(value, str)}


Typed = Annotated[dict[str, str], Depends(_typed)]
"""A problem's own fields end in `:` and its slug."""


def fields_of(spec: CompetitionSpec) -> dict[str, str]:
    zone = spec.timezone or "UTC"
    fields = {name: str(getattr(spec, name)) for name in _PLAIN} | {"timezone": zone}
    for suffix, part in _parts(spec).items():
        fields |= {name + suffix: _local(getattr(part, name), zone) for name in _TIMES}
        fields[f"hardware{suffix}"] = ", ".join(part.hardware)
    return fields | {_CHOSEN + problem.slug: "on" for problem in spec.problems}


def chosen_in(fields: Mapping[str, str]) -> list[str]:
    return [name.removeprefix(_CHOSEN) for name in fields if name.startswith(_CHOSEN)]


def spec_from(fields: Mapping[str, str], before: CompetitionSpec | None = None) -> CompetitionSpec:
    """A time that was left as it was shown keeps its moment, to the second and in any new zone."""
    shown = fields_of(before) if before else {}
    stored = _parts(before) if before else {}

    def schedule(suffix: str) -> dict[str, Any]:
        values: dict[str, Any] = {name: fields.get(name + suffix, "") for name in (*_TIMES, "hardware")}
        if suffix in stored:
            untouched = (name for name in _TIMES if values[name] == shown[name + suffix])
            values |= {name: getattr(stored[suffix], name) for name in untouched}
        return values

    slugs = chosen_in(fields) + fields.get("unpublished", "").replace(",", " ").split()
    values = {name: fields.get(name, "").strip() for name in (*_PLAIN, "invited")} | schedule("")
    try:
        return parse_competition(
            values | {"problems": [{"slug": slug} | schedule(f":{slug}") for slug in dict.fromkeys(slugs)]}
        )
    except CompetitionError as error:
        raise HotlapError(str(error)) from error


def _parts(spec: CompetitionSpec) -> dict[str, CompetitionSpec | ProblemSpec]:
    return {"": spec, **{f":{problem.slug}": problem for problem in spec.problems}}


def _local(moment: datetime | None, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%Y-%m-%dT%H:%M}" if moment else ""
