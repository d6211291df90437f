"""Any text fits Discord's limits, and stays text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotlap_app.channels.discord.messages import Block, File, compose, plain

TEXT = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(["`", "```", "\n", "\\", "*", "@here", "😀", "word ", "\r", "\0"]), max_size=12),
    st.sampled_from([1, 30, 900]),
)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Ranked #1: 1.5 µs.", "Ranked #1: 1.5 µs."),
        ("**a** _b_ ~~c~~ ||d|| `e` \\", r"\*\*a\*\* \_b\_ \~\~c\~\~ \|\|d\|\| \`e\` \\"),
        ("# title\n> quote", r"\# title \> quote"),
        ("-# small", r"\-# small"),
        ("1. item", r"1\. item"),
        ("[a](https://b) :fire:", r"\[a\](https\://b) \:fire:"),
        ("@here <@&1> <#2>", "@\u200bhere \\<@\u200b&1\\> \\<#2\\>"),
        ("invite.test/abc", "invite\u200b.test/abc"),
        ("*" * 101, "\\*" * 99 + "…"),
    ],
)
def test_a_users_words_stay_words(text, shown):
    assert plain(text) == shown


@given(st.lists(st.tuples(st.booleans(), TEXT), max_size=8))
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
def test_a_message_fits_and_its_blocks_stay_closed(pieces):
    parts = [Block("log.txt", text) if is_block else plain(text, 900) for is_block, text in pieces]
    content = compose(parts).content
    assert len(content.encode("utf-16-le")) <= 2 * 2000
    fences = re.findall("^.*```.*$", content, re.MULTILINE)
    assert set(fences) <= {"```"}
    assert len(fences) % 2 == 0


def test_what_is_cut_is_attached_whole_and_the_lines_after_it_stay():
    message = compose(["head", Block("log.txt", "x" * 5000), "tail"])
    assert message.content.startswith("head\n```\nxxx")
    assert message.content.endswith("x…\n```\ntail")
    assert message.files == (File("log.txt", b"x" * 5000 + b"\n"),)


def test_files_beyond_discords_limits_are_left_to_the_site():
    message = compose(["head", File("big", b"x" * 9), *(File(f"{n}", b"x") for n in range(11))], 8)
    assert [file.name for file in message.files] == list("0123456789")
    assert message.content == "head\nNot all files fit in a Discord message. The site has them."
