from hotlap_protocol.plaintext.tables import Line, Table, as_text


def test_a_style_wraps_the_toned_cells_and_moves_no_column():
    parts = [
        Line("Cases", "title"),
        Table(("Result", "Time"), [(Line("ok", "good"), 5), ("漢", None)], ["Time"]),
    ]
    assert as_text(parts) == "Cases\nResult  Time\nok         5\n漢"
    assert as_text(parts, lambda text, tone: f"<{tone}>{text}") == (
        "<title>Cases\nResult  Time\n<good>ok         5\n漢"
    )
