"""Lists of parameters and of template arguments, as text."""


def split_list(text: str) -> list[str]:
    """At the commas outside all brackets."""
    parts, start, depth = [], 0, 0
    for place, character in enumerate(text):
        depth += (character in "(<[{") - (character in ")>]}")
        if character == "," and not depth:
            parts.append(text[start:place])
            start = place + 1
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]
