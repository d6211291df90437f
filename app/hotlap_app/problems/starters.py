"""A problem's starters. Each is one file, or a folder of files."""

from dataclasses import dataclass

from hotlap_protocol.bundle import Bundle


@dataclass(frozen=True)
class Starter:
    name: str
    is_folder: bool
    bundle: Bundle


def starters_in(files: Bundle) -> list[Starter]:
    grouped: dict[tuple[str, bool], dict[str, bytes]] = {}
    for file in files.files:
        name, _, inside = file.path.partition("/")
        grouped.setdefault((name, bool(inside)), {})[inside or name] = file.content
    return [Starter(name, is_folder, Bundle.of(contents)) for (name, is_folder), contents in grouped.items()]
