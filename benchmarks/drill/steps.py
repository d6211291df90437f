"""The table of a benchmark that is a sequence of events."""

import click


class Steps:
    """Leaving it fails if any step did."""

    def __init__(self, heading: str = "Event") -> None:
        self._heading = heading
        self._failed = 0

    def __enter__(self) -> "Steps":
        print(f"| {self._heading} | What follows | |\n|---|---|---|")
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._failed and error is None:
            raise click.ClickException(f"Steps that went wrong: {self._failed}.")

    def check(self, event: str, outcome: str, is_right: bool) -> None:
        self._failed += not is_right
        print(f"| {event} | {outcome} | {'right' if is_right else 'WRONG'} |", flush=True)
