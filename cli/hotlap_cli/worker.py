"""`hotlap worker`: judge a site's submissions on one device, or compile them."""

import contextlib
import os
import tempfile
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
from hotlap_worker.worker import run_builder, run_worker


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


def _default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hotlap", "worker")


def _make_cache(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise click.BadParameter(
            f"cannot write to {folder}: {error.strerror}.", param_hint="--cache-dir"
        ) from error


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
@click.option("--device", "device_name", metavar="NAME", help="cpu, cuda or cuda:N.")
@click.option(
    "--build", is_flag=True, help="Compile for the other workers, in place of --device. Needs no GPU."
)
@click.option(
    "--cache-dir",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    envvar="HOTLAP_CACHE_DIR",
    show_envvar=True,
    default=_default_cache,
    show_default="~/.cache/hotlap/worker",
    help="Where compiled files are kept. Give all workers of a host the same.",
)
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
    site_url: str,
    device_name: str | None,
    build: bool,
    cache_dir: Path,
    token_file: Path | None,
    hidden: tuple[Path, ...],
    ready_fd: int | None,
) -> None:
    """Judge a site's submissions on one device, or with --build compile them, one at a time.

    The secrets come from the environment: HOTLAP_BROKER_URL and HOTLAP_WORKER_TOKEN.
    Ctrl-C or SIGTERM hands the current job back to the queue and stops the worker.
    """

    def announce() -> None:
        if ready_fd is not None:
            os.write(ready_fd, b"\n")
            os.close(ready_fd)

    if build == (device_name is not None):
        raise click.UsageError("Give either --device, to judge on it, or --build, to compile.")
    interrupt_on_stop_signals()
    with contextlib.suppress(KeyboardInterrupt):
        token = _read_token(token_file)
        try:
            device = None if device_name is None else find_device(device_name)
        except DeviceError as error:
            raise click.BadParameter(str(error), param_hint="--device") from error
        broker_url = named_broker_url()
        if broker_url is None:
            raise click.UsageError(
                "Set HOTLAP_BROKER_URL to the site's broker: redis://:PASSWORD@HOST:PORT/0."
            )
        _make_cache(cache_dir)
        log_to_stderr(f"worker {device.name}" if device else "builder")
        try:
            bwrap, site = programs.bubblewrap(), Site(site_url, token)
            if device is None:
                run_builder(site, broker_url, bwrap, hidden=hidden, on_ready=announce, cache=cache_dir)
            run_worker(site, broker_url, device, bwrap, hidden=hidden, on_ready=announce, cache=cache_dir)
        except (programs.ProgramError, SandboxError) as error:
            raise click.ClickException(f"A worker does not start without a sandbox. {error}") from error
        except SiteError as error:
            raise click.ClickException(str(error)) from error
