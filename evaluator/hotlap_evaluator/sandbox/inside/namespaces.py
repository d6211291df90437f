"""Joins the namespaces that bubblewrap made, and gives up the privileges that joining grants."""

import ctypes
import fcntl
import os
from pathlib import Path

_NS_GET_USERNS = 0xB701
_PR_CAPBSET_READ, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 23, 24, 38
_CAPABILITY_VERSION_3 = 0x20080522
_libc = ctypes.CDLL(None, use_errno=True)


class Namespaces:
    """Those of the process `pid`.

    bubblewrap makes two user namespaces. The outer one owns all the others. The program runs in the
    inner one, which has no power over them and may make no further one.
    """

    def __init__(self, pid: int) -> None:
        kinds = ["pid", "net", "ipc", "uts", "mnt", "user"]
        if (cgroup := Path(f"/proc/{pid}/ns/cgroup")).exists() and not cgroup.samefile(
            "/proc/self/ns/cgroup"
        ):
            kinds.insert(1, "cgroup")
        self._processes, *self._others = (os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in kinds)
        self._owner = fcntl.ioctl(self._processes, _NS_GET_USERNS)

    def adopt_children(self) -> None:
        """The caller's next forks are born in the process namespace."""
        _check("setns", _libc.setns(self._owner, 0))
        _check("setns", _libc.setns(self._processes, 0))

    def enter(self) -> None:
        """For such a fork."""
        for namespace in self._others:
            _check("setns", _libc.setns(namespace, 0))
        self.close()
        _drop_privileges()

    def close(self) -> None:
        for namespace in (self._owner, self._processes, *self._others):
            os.close(namespace)


def _drop_privileges() -> None:
    capability = 0
    while _prctl(_PR_CAPBSET_READ, capability) >= 0:
        _check("prctl", _prctl(_PR_CAPBSET_DROP, capability))
        capability += 1
    header, no_capabilities = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    _check("capset", _libc.capset(header, no_capabilities))
    _check("prctl", _prctl(_PR_SET_NO_NEW_PRIVS, 1))


def _prctl(option: int, value: int) -> int:
    return int(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _check(call: str, result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{call}: {os.strerror(ctypes.get_errno())}")
