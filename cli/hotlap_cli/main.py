"""The `hotlap` command. A subcommand's module is imported only when that subcommand runs."""

import importlib
import importlib.util
import io
import sys
from dataclasses import dataclass

import click

_EVALUATOR = ("numpy", "psutil", "torch", "yaml")
_SERVER = ("alembic", "celery", "fastapi", "psutil", "psycopg", "sqlalchemy", "uvicorn", "yaml")
_WORKER = (*_EVALUATOR, "celery")
_MODULES_OF_EXTRA = {"evaluator": _EVALUATOR, "server": _SERVER, "worker": _WORKER, "all": _SERVER + _WORKER}


@dataclass(frozen=True)
class _Subcommand:
    module: str
    """Defines `command`."""
    extra: str
    summary: str


_SUBCOMMANDS = {
    "admin": _Subcommand("hotlap_cli.admin", "server", "Manage a site's tokens, passwords and problems."),
    "eval": _Subcommand("hotlap_cli.evaluate", "evaluator", "Judge a submission here, with no server."),
    "up": _Subcommand("hotlap_cli.up", "all", "Run a site with its database, broker and workers."),
    "worker": _Subcommand("hotlap_cli.worker", "worker", "Judge a site's submissions on one device."),
}


class _MissingExtraError(click.ClickException):
    exit_code = 2  # 1 would read as a verdict of `hotlap eval`


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        subcommand = _SUBCOMMANDS.get(cmd_name)
        if subcommand is None:
            return None
        needed = _MODULES_OF_EXTRA[subcommand.extra]
        if missing := sorted({name for name in needed if importlib.util.find_spec(name) is None}):
            raise _MissingExtraError(
                f"`hotlap {cmd_name}` needs the extra '{subcommand.extra}' (missing: {', '.join(missing)}).\n"
                f"Install Hotlap again with it. In a checkout: pip install '.[{subcommand.extra}]'"
            )
        command: click.Command = importlib.import_module(subcommand.module).command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _SUBCOMMANDS[name].summary) for name in self.list_commands(ctx)])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hotlap", message="hotlap %(version)s")
def main() -> None:
    """GPU kernel competitions: checked answers, exact times, a leaderboard."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # reports hold µ, and whatever a submission printed
