"""Files to download. None is ever shown as a page, whatever it holds."""

from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import Response

_TYPES = {".json": "application/json", ".zip": "application/zip", ".cubin": "application/octet-stream"}


def attachment(name: str, content: bytes) -> Response:
    path = PurePosixPath(name)
    return Response(content, media_type=_TYPES.get(path.suffix, "text/plain"), headers=disposition(path.name))


def disposition(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
