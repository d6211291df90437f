"""The files of a multipart request, as the intake takes them."""

from collections.abc import Iterator

from fastapi import UploadFile


def read_files(files: list[UploadFile] | None) -> Iterator[tuple[str, bytes]]:
    for file in files or ():
        # With no file chosen, a browser still sends one part, with no name and no content.
        if file.filename or file.size:
            yield file.filename or "", file.file.read()
