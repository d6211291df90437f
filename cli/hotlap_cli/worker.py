"""`hotlap worker`: judge a site's submissions on one device."""

import contextlib
import os
from pathlib import Path

import click
import httpx

from hotlap_cli import programs
from hotlap_cli.broker import named_broker_url
from hotlap_cli.logs import log_to_stderr
from hotlap_cli.processes import interrupt_on_stop_signals
from hotlap_evaluator.devices import DeviceError, find_device
from hotlap_evaluator.sandbox import SandboxError
from hotlap_worker.site import Site, SiteError
from hotlap_worker.worker import run_worker


def _check_address(_context: click.Context, _parameter: click.Parameter, address: str) -> str:
    with contextlib.suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host:
            return address
    raise click.BadParameter(f"{address!r} is not an address such as http://127.0.0.1:8000.")


def _read_token(token_file: Path | None) -> str:
    from_environment = os.environ.pop("HOTLAP_WORKER_TOKEN", "")  # so that no child inherits it
    token = (token_file.read_text(errors="replace") if token_file else from_environment).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise click.UsageError(
            "Put a worker token in HOTLAP_WORKER_TOKEN, or alone in the file that --token-file names. "
            "`hotlap admin worker-token NAME` makes one."
        )
    return token


@click.command("worker")
@click.option(
    "--site",
    "site_url",
    metavar="URL",
    required=True,
    envvar="HOTLAP_SITE_URL",
    show_envvar=True,
    callback=_check_address,
    help="The site's address.",
)
@click.option("--device", "device_name", metavar="NAME", required=True, help="cpu, cuda or cuda:N.")
@click.option(
    "--token-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file that holds the worker's token, in place of HOTLAP_WORKER_TOKEN.",
)
@click.option(
    "--hide",
    "hidden",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    multiple=True,
    help="A folder that no sandbox may see. Repeatable.",
)
@click.option("--ready-fd", type=int, hidden=True, help="For `hotlap up`: a pipe to write to once ready.")
def command(
    site_url: str, device_name: str, token_file: Path | None, hidden: tuple[Path, ...], ready_fd: int | None
) -> None:
    """Judge a site's submissions on one device, one at a time.

    The secrets come from the environment: HOTLAP_BROKER_URL and HOTLAP_WORKER_TOKEN.
    Ctrl-C or SIGTERM hands the current job back to the queue and stops the worker.
    """

    def announce() -> None:
        if ready_fd is not None:
            os.write(ready_fd, b"\n")
            os.close(ready_fd)

    interrupt_on_stop_signals()
    with contextlib.suppress(KeyboardInterrupt):
        token = _read_token(token_file)
        try:
            device = find_device(device_name)
        except DeviceError as error:
            raise click.BadParameter(str(error), param_hint="--device") from error
        broker_url = named_broker_url()
        if broker_url is None:
            raise click.UsageError(
                "Set HOTLAP_BROKER_URL to the site's broker: redis://:PASSWORD@HOST:PORT/0."
            )
        log_to_stderr(f"worker {device.name}")
        try:
            bwrap = programs.bubblewrap()
            run_worker(Site(site_url, token), broker_url, device, bwrap, hidden=hidden, on_ready=announce)
        except (programs.ProgramError, SandboxError) as error:
            raise click.ClickException(f"A worker does not start without a sandbox. {error}") from error
        except SiteError as error:
            raise click.ClickException(str(error)) from error
