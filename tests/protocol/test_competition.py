from datetime import UTC, datetime

import pytest

from hotlap_protocol.competition import CompetitionError, read_competition

HEAD = "slug: cup\ntitle: The Cup\n"


def read(text):
    return read_competition((HEAD + text).encode(), "cup.yaml")


@pytest.mark.parametrize(
    "typed",
    [
        "deadline: 2026-07-01 00:00\ntimezone: europe/berlin",
        "deadline: 2026-07-01 00:00:00\ntimezone: Europe/Berlin",
        "deadline: 2026-06-30\ntimezone: Europe/Berlin",
        "Deadline: 2026-7-1 7:00\ntimezone: Asia/Tokyo",
        "deadline: 2026-06-30T22:00:00Z",
        "deadline: 2026-06-30 22:00 UTC\ntimezone: Asia/Tokyo",
        "deadline: 2026-06-30 15:00 -07:00",
        "deadline: '2026-07-01T03:30+05:30'",
    ],
)
def test_each_way_to_type_a_deadline_gives_the_same_instant(typed):
    assert read(f"problems: [a]\n{typed}").deadline == datetime(2026, 6, 30, 22, tzinfo=UTC)


def test_a_problem_can_have_its_own_times_and_hardware():
    spec = read(
        "timezone: America/New_York\nopens: 2026-01-01\nfreeze:\nhardware: H100, B200\n"
        "problems:\n  - {slug: a, deadline: 2026-01-31 12:00, hardware: [cpu]}"
    )
    assert (spec.opens, spec.hardware) == (datetime(2026, 1, 1, 5, tzinfo=UTC), ("H100", "B200"))
    assert spec.problems[0].deadline == datetime(2026, 1, 31, 17, tzinfo=UTC)
    assert type(spec).model_validate_json(spec.model_dump_json()) == spec


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("problems: [a]\ndeadline: 2026-07-01 10:00", "cup.yaml: deadline: a time needs its zone"),
        ("problems: [a]\ndeadline: 2026-07-01+02:00\ntimezone: UTC", "is not a time"),
        ("problems: [a]\nproblems: [b]", "cup.yaml:4: 'problems' is given twice"),
        ("problems: [a]\ndeadline: 01/02/2026", "Write it like 2026-03-31 18:00"),
        ("problems: [a]\ndeadline: 2026-10-25 02:30\ntimezone: Europe/Berlin", "comes twice or never"),
        ("problems: [a]\ndeadline: 2026-03-29 02:30\ntimezone: Europe/Berlin", "comes twice or never"),
        ("problems: [a]\ndeadline: 2026-07-01\ntimezone: Mars", "timezone: 'Mars' is not a time zone"),
        ("problems: [a]\ndedline: 2026-07-01", "dedline: unknown key. Did you mean deadline?"),
        ("problems: [a]", "deadline: give one to the competition, or to the problem a"),
        ("problems: [a, a]", "a is listed twice"),
        ("problems: [a, B c]", "problems #2: slug: a slug has"),
        ("problems: []", "at least one problem"),
        ("problems: [a]\ntimezone: UTC\nopens: 2026-07-03\ndeadline: 2026-07-01", "after its opening"),
        ("problems: [a]\ntimezone: UTC\nfreeze: 2026-07-03\ndeadline: 2026-07-01", "freeze: it must be"),
        ("problems: [a", "not valid YAML"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(text, words):
    with pytest.raises(CompetitionError) as refused:
        read(text)
    assert words in str(refused.value)
