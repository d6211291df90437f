"""A problem's folder or its kit as a download. Large data files are sent a piece at a time."""

import io
import zipfile
from collections.abc import AsyncIterator
from functools import partial

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from hotlap_app.problems import data_files
from hotlap_app.problems.data_files import ProblemZip
from hotlap_app.web.common.attachments import attachment, disposition
from hotlap_app.web.common.dependencies import Site, site_of
from hotlap_app.web.common.zip_sink import ZipSink


def problem_zip(request: Request, name: str, files: ProblemZip) -> Response:
    if not files.large:
        return attachment(name, files.small)
    return StreamingResponse(_stream(site_of(request), files), 200, disposition(name), "application/zip")


async def _stream(site: Site, files: ProblemZip) -> AsyncIterator[bytes]:
    written = ZipSink()
    # Deflate at level 0, since some programs cannot read a stored member whose size follows it.
    with zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        with zipfile.ZipFile(io.BytesIO(files.small)) as small:
            for name in small.namelist():
                archive.writestr(name, small.read(name))
        for name, file in files.large.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for number in file.pieces:
                    read = partial(data_files.read_piece, digest=file.digest, number=number)
                    async with site.capacity.large_downloads:
                        member.write(await site.run(read))
                    yield written.take()
    yield written.take()
