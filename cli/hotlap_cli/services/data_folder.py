"""The folder that holds a site's data. Its layout is a stored format."""

import os
from pathlib import Path

import click

from hotlap_cli.services.service import ServiceError


def default_data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", "hotlap")


data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="HOTLAP_DATA_DIR",
    show_envvar=True,
    default=default_data_folder,
    show_default="~/.local/share/hotlap",
    help="The folder that holds the site's data.",
)


class DataFolder:
    """Only its owner can read what Hotlap puts there."""

    def __init__(self, path: Path, *, create: bool = True) -> None:
        """Without `create`, the folder must hold a site already."""
        self.path = path.expanduser().resolve()
        self.cluster = self.path / "postgres"
        self.postgres_password = self.path / "postgres-password"
        self.logs = self.path / "logs"
        self.cache = self.path / "cache"
        self.run = self.path / "run"
        """Locks, ports and generated configuration: nothing that has to survive a restart."""
        try:
            if not create and not self.cluster.exists():
                raise ServiceError(
                    f"There is no site in {self.path}. Name its folder with --data-dir, "
                    "or its database with HOTLAP_DATABASE_URL."
                )
            self._create()
        except OSError as error:
            raise ServiceError(f"Cannot use {self.path} as the data folder: {error.strerror}.") from error

    def _create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.path.iterdir()):  # a folder with other files in it is not ours to close
            self.path.chmod(0o700)
        for folder in (self.logs, self.run):
            folder.mkdir(mode=0o700, exist_ok=True)
        if (owner := self.run.stat().st_uid) != os.geteuid():
            raise ServiceError(f"The data in {self.path} belongs to user {owner}. Run Hotlap as that user.")


def write_private(path: Path, text: str) -> None:
    """Replace `path` in one step with a file that only its owner can read."""
    partial = path.with_name(f".{path.name}.partial")
    with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
