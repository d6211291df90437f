"""Runs PostgreSQL's programs for root, whom they refuse.

A switch to a real account would lock them out of a data folder under a private home such as /root,
and would open the data to all else that runs under that account. So they get a user namespace, in
which they are an ordinary user with no capabilities, and see only the system's programs, their own
prefix and their data. On the host the files stay root's.
"""

from pathlib import Path

from hotlap_cli.services.data_folder import write_private
from hotlap_cli.system import programs

_USER_ID = "65534"
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")


def as_ordinary_user(bin_folder: Path, *, readable: Path, writable: Path, scratch: Path) -> list[str | Path]:
    """What to put before a program of `bin_folder`. It becomes the only child of the process that starts."""
    passwd = scratch / "passwd"
    write_private(passwd, f"postgres:x:{_USER_ID}:{_USER_ID}::/:/bin/sh\n")
    command: list[str | Path] = [programs.bubblewrap(), "--die-with-parent", "--as-pid-1"]
    command += ["--unshare-user", "--unshare-pid", "--unshare-ipc"]
    command += ["--uid", _USER_ID, "--gid", _USER_ID, "--cap-drop", "ALL"]
    command += ["--dev", "/dev", "--ro-bind", passwd, "/etc/passwd"]
    command += ["--setenv", "LD_ORIGIN_PATH", bin_folder]  # how the loader finds the libraries with no /proc
    for path in (*_SYSTEM, bin_folder.parent, readable):
        command += ["--ro-bind-try", path, path]
    return [*command, "--bind", writable, writable, "--chdir", "/", "--"]
