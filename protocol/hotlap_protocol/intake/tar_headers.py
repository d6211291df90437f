"""A check on a tar file's extended headers, before `tarfile` parses them.

Before Python 3.11.10 and 3.12.6 that parsing takes quadratic time on a long run of digits or on
records that overlap, so a small archive could occupy the site for hours.
"""

import re
import tarfile

_EXTENDED = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_MAX_HEADER_BYTES = 65536
_RECORD_START = re.compile(rb"(\d{1,5}) [^=\n]{1,255}=")
_LONG_NUMBER = re.compile(rb"\d{65}")


class CheckedTarInfo(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """The method that `tarfile` names for subclasses to override."""
        # Every later member gets a copy of the global headers, so only the first block may be one.
        if self.size < 0 or (self.type == tarfile.XGLTYPE and self.offset > 0):
            raise tarfile.ReadError("misplaced header")
        if self.type in _EXTENDED:
            if self.size > _MAX_HEADER_BYTES:
                raise tarfile.ReadError("oversized extended header")
            start = archive.fileobj.tell()
            _check_records(archive.fileobj.read(self.size + -self.size % tarfile.BLOCKSIZE))
            archive.fileobj.seek(start)
        member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return member


def _check_records(header: bytes) -> None:
    """Each record is `LENGTH KEY=VALUE` and a newline, where LENGTH covers the whole record."""
    if _LONG_NUMBER.search(header):
        raise tarfile.ReadError("overlong number in an extended header")
    position, end = 0, len(header.rstrip(b"\0"))
    while position < end:
        record = _RECORD_START.match(header, position)
        if record is None or position + int(record[1]) <= record.end():
            raise tarfile.ReadError("malformed extended header")
        position += int(record[1])
