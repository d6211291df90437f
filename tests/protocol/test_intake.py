import contextlib
import io
import os
import stat
import tarfile
import unicodedata
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotlap_protocol.bundle import Bundle
from hotlap_protocol.intake import (
    MAX_DEPTH,
    MAX_FILES,
    MAX_UNPACKED_BYTES,
    MAX_UPLOAD_BYTES,
    IntakeError,
    TooLargeError,
    make_bundle,
    read_uploads,
)

SOURCE = "# café\ndef custom_kernel(data):\n    return data\n"
CODE = SOURCE.encode()
CLEAN = Bundle.of({"submission.py": CODE})
CUBIN = b"\x7fELF\2\1\1\r\n" + bytes(range(256))
LAUNCH = b'[launch]\nelements = "n"\n'
examples = settings(deadline=None, max_examples=80, derandomize=True)


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def as_tar(files, kind=tarfile.REGTYPE, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), kind
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def tar_with_comment(comment):
    """As `git archive` writes it, with a global header."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", pax_headers={"comment": comment}) as archive:
        member = tarfile.TarInfo("submission.py")
        member.size, member.mtime = len(CODE), 1.5
        archive.addfile(member, io.BytesIO(CODE))
    return buffer.getvalue()


def zip_with_link():
    link = zipfile.ZipInfo("submission.py")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    return as_zip({link: b"elsewhere.py"})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_way_to_save_a_file_gives_the_same_bundle(encoding, line_end):
    assert make_bundle([("submission.py", SOURCE.replace("\n", line_end).encode(encoding))]) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["é", "µs\n", "# 5 µs ± 2\n", "x = 1 # ½\n", "BM = 64 # “€”", "MZ = 1 # à\n", "#" * 300_000 + "é\n"],
    ids=lambda text: text[-12:],
)
def test_a_short_file_and_a_late_accent_are_read(text, encoding):
    assert make_bundle([("a.py", text.encode(encoding))]).contents == {"a.py": text.encode()}


def test_a_short_file_may_end_as_dos_ends_it():
    assert make_bundle([("a.py", b"x = 1\r\n\x1a")]).contents == {"a.py": b"x = 1\n"}


@pytest.mark.parametrize(
    ("declared", "saved", "word"), [("latin-1", "latin-1", "größe"), ("koi8-r", "utf-8", "ядро")]
)
def test_a_declared_encoding_is_corrected(declared, saved, word):
    source = f"#!/usr/bin/env python\n# -*- coding: {declared} -*-\nword = '{word}'\n"
    namespace = {}
    exec(make_bundle([("a.py", source.encode(saved))]).contents["a.py"], namespace)
    assert namespace["word"] == word


def test_a_file_in_another_declared_encoding_is_refused_rather_than_misread():
    with pytest.raises(IntakeError, match=r"'a\.py' declares the encoding 'koi8-r'\. Save it as UTF-8"):
        make_bundle([("a.py", "# -*- coding: koi8-r -*-\nword = 'ядро'\n".encode("koi8-r"))])


@pytest.mark.parametrize("name", ["SUBMISSION.PY", "./submission.py", "my work\\v2\\submission.Py"])
def test_every_way_to_spell_the_entry_gives_the_same_bundle(name):
    assert make_bundle([(name, CODE)]) == CLEAN


def test_accents_are_composed():
    assert make_bundle([(unicodedata.normalize("NFD", "mon noyau é.PY"), CODE)]).entry == "mon noyau é.py"


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_name_with_no_flag_is_read_as_it_was_written(encoding):
    name = "café".encode(encoding)
    archive = as_zip({f"{'X' * len(name)}.py": CODE}).replace(b"X" * len(name), name)
    assert make_bundle([("a.zip", archive)]).entry == "café.py"


@pytest.mark.parametrize("pack", [as_zip, as_tar, lambda files: as_tar(files, mode="w")])
def test_a_top_folder_and_ignored_files_are_dropped(pack):
    files = {
        "kernel/submission.py": CODE,
        "kernel/.DS_Store": b"\0\1",
        "kernel/Icon\r": b"",
        ".Spotlight-V100/store.db": b"\0",
        "kernel/.#submission.py": b"an editor's lock",
        "kernel/submission.py~": b"an editor's backup",
        "kernel/submission.py:Zone.Identifier": b"[ZoneTransfer]",
        "kernel/__pycache__/submission.cpython-311.pyc": b"\0",
        "__MACOSX/kernel/._submission.py": b"\0\5",
    }
    assert make_bundle([("KERNEL.ZIP", pack(files))]) == CLEAN


def test_extended_tar_headers_are_read():
    assert make_bundle([("a.tgz", tar_with_comment("c0ffee" * 7))]) == CLEAN


def test_helpers_keep_their_folder_and_may_be_empty():
    bundle = make_bundle([("submission.py", CODE), ("lib.zip", as_zip({"lib/__init__.py": b""}))])
    assert bundle.contents == {"lib/__init__.py": b"", "submission.py": CODE}


@pytest.mark.parametrize("extension", ["c", "cc", "cpp", "cxx", "cu", "mojo", "\N{FIRE}"])
def test_sources_need_no_python(extension):
    bundle = make_bundle([(f"work/add.{extension.upper()}", "// solve\r\n".encode("utf-16"))])
    assert bundle.contents == {f"add.{extension}": b"// solve\n"}


def test_a_cubin_keeps_its_bytes():
    archive = as_zip({"top/add.CUBIN": CUBIN, "top/Hotlap.TOML": LAUNCH.decode().encode("utf-8-sig")})
    assert make_bundle([("a.zip", archive)]).contents == {"add.cubin": CUBIN, "hotlap.toml": LAUNCH}


def test_ptx_may_end_as_nvrtc_ends_it():
    bundle = make_bundle([("add.PTX", b".version 8.0\r\n\0"), ("hotlap.toml", LAUNCH)])
    assert bundle.contents["add.ptx"] == b".version 8.0\n"


@pytest.mark.parametrize("included", ["lib/Tilé.CUH", "lib\\Tilé.cuh", "lib/Tile\u0301.Cuh"])
def test_an_include_still_finds_a_file_that_was_respelled(included):
    source = '#include <Other.H>\n # include "{}" // mine\n'
    bundle = make_bundle([("add.cu", source.format(included).encode()), ("lib/Tilé.CUH", b"")])
    assert bundle.contents == {"add.cu": source.format("lib/Tilé.cuh").encode(), "lib/Tilé.cuh": b""}


REFUSALS = {
    "nothing": ([], "no file"),
    "empty archive": ([("a.zip", as_zip({}))], "no file"),
    "empty": ([("a.py", b"")], "'a.py' is empty"),
    "blank": ([("a.py", b"\xef\xbb\xbf \r\n")], "'a.py' is empty"),
    "empty, not Python": ([("a.zip", b"")], "empty"),
    "executable": ([("a.py", b"\x7fELF\2\1\1" + bytes(64))], "'a.py' is a binary"),
    "zeros": ([("a.py", bytes(64))], "binary"),
    "high bytes": ([("a.py", bytes(range(128, 256)))], "binary"),
    "no source": ([("a.cuh", b"int x;"), ("notes.txt", b"fast")], "Mojo source among 'a.cuh', 'notes.txt'"),
    "empty source": ([("a.cu", b"\n"), ("notes.txt", b"fast")], "nothing in 'a.cu'"),
    "PTX alone": ([("a.ptx", b".version 8.0")], "how to launch 'a.ptx'"),
    "cubin, no launch": ([("a.cubin", CUBIN), ("hotlap.toml", b"[build]")], "how to launch 'a.cubin'"),
    "not a cubin": ([("a.cubin", b"text"), ("hotlap.toml", LAUNCH)], "'a.cubin' is not a cubin"),
    "bad TOML": ([("a.py", CODE), ("hotlap.toml", b"[build")], "hotlap.toml is not valid TOML"),
    "unknown key": ([("a.py", CODE), ("hotlap.toml", b"[build]\nflags = []")], "build.flags"),
    "nested TOML": ([("a.py", CODE), ("hotlap.toml", b"a = " + b"[" * 5000)], "hotlap.toml"),
    "TOML from Notepad": ([("a.py", CODE), ("hotlap.toml.txt", LAUNCH)], "would not be read"),
    "TOML in a folder": ([("a.py", CODE), ("src/hotlap.toml", LAUNCH)], "put it at the top"),
    "two entries": ([("a.py", CODE), ("b.py", CODE)], "several Python files"),
    "same name": ([("a.py", CODE), ("a.PY", b"x = 1")], "Two different files are named 'a.py'"),
    "file and folder": ([("a", CODE), ("a/b.py", CODE)], "both a file and a folder"),
    "no name": ([("", CODE)], "no name"),
    "parent": ([("../a.py", CODE)], "outside"),
    "drive": ([("C:\\a.py", CODE)], "outside"),
    "parent in zip": ([("a.zip", as_zip({"x/../../a.py": CODE}))], "outside"),
    "absolute in tar": ([("a.tgz", as_tar({"/a.py": CODE}))], "outside"),
    "NUL in name": ([("a\0.py", CODE)], "control character"),
    "long name": ([("a" * 300 + ".py", CODE)], "too long"),
    "deep": ([("d/" * (MAX_DEPTH + 1) + "a.py", CODE)], "too deep"),
    "zip link": ([("a.zip", zip_with_link())], "link"),
    "tar link": ([("a.tgz", as_tar({"a.py": b""}, tarfile.SYMTYPE))], "link"),
    "tar hard link": ([("a.tgz", as_tar({"a.py": b""}, tarfile.LNKTYPE))], "link"),
    "endless number in a header": ([("a.tgz", as_tar({"h": b"1" * 9000}, tarfile.XHDTYPE))], "damaged"),
    "long number in a header": ([("a.tgz", tar_with_comment("1" * 9000))], "damaged"),
    "huge header": ([("a.tgz", tar_with_comment("x" * 100_000))], "damaged"),
    "cut zip": ([("a.zip", as_zip({"a.py": CODE})[:40])], "'a.zip' is damaged"),
    "bzip2 zip": ([("a.zip", as_zip({"a.py": CODE}, zipfile.ZIP_BZIP2))], "compression"),
}


@pytest.mark.parametrize(("uploads", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_names_its_cause(uploads, cause):
    with pytest.raises(IntakeError, match=cause) as refusal:
        make_bundle(uploads)
    assert not isinstance(refusal.value, TooLargeError)


@pytest.mark.parametrize(
    "uploads",
    [
        lambda: [("a.py", b"#" * (MAX_UPLOAD_BYTES + 1))],
        lambda: [(f"{number}.py", CODE) for number in range(MAX_FILES + 1)],
        lambda: [("a.zip", as_zip({"a.py": b"#" * (MAX_UNPACKED_BYTES + 1)}))],
        lambda: [("a.tgz", as_tar({"a.py": b"#" * (MAX_UNPACKED_BYTES + 1)}))],
        lambda: [("a.tgz", as_tar({"a.py": CODE, ".git/pack": bytes(2 * MAX_UNPACKED_BYTES)}))],
    ],
)
def test_limits(uploads):
    with pytest.raises(TooLargeError, match="limit"):
        make_bundle(uploads())


def test_a_file_of_exactly_the_limit_is_taken():
    assert len(make_bundle([("a.py", b"#" * MAX_UPLOAD_BYTES)]).contents["a.py"]) == MAX_UPLOAD_BYTES


words = st.text("abcé ü漢", min_size=1, max_size=6)
helper_files = st.dictionaries(
    st.lists(words, min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".py"),
    st.text("abc =#\né漢", max_size=40),
    max_size=5,
)


@examples
@given(helper_files, words, st.sampled_from([as_zip, as_tar]), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_packing_and_saving_never_change_the_bundle(helpers, top, pack, encoding):
    sources = {**helpers, "submission.py": SOURCE}
    saved = {f"{top}/{path}": text.replace("\n", "\r\n").encode(encoding) for path, text in sources.items()}
    expected = Bundle.of({path: text.encode() for path, text in sources.items()})
    assert make_bundle([("upload", pack(saved))]) == expected


@examples
@given(
    st.dictionaries(words, st.sampled_from([".c", ".cpp", ".cu", ".mojo"]), min_size=1, max_size=4),
    st.binary(),
    st.sampled_from([as_zip, as_tar]),
    st.sampled_from(["utf-8-sig", "utf-16", "utf-16-be"]),
)
def test_nor_do_they_change_a_bundle_with_no_python(extensions, machine_code, pack, encoding):
    texts = {stem: f"// the source of {stem}, in a few more words\n" for stem in extensions}
    clean = {stem + extensions[stem]: text.encode() for stem, text in texts.items()}
    saved = {
        f"top/{stem}{extensions[stem].upper()}": text.replace("\n", "\r\n").encode(encoding)
        for stem, text in texts.items()
    }
    cubin = CUBIN + machine_code
    archive = pack({**saved, "top/k.Cubin": cubin, "__MACOSX/top/._k.Cubin": b"\0"})
    assert make_bundle([("upload", archive)]) == Bundle.of({**clean, "k.cubin": cubin})


@examples
@given(
    st.lists(
        st.tuples(
            st.text(st.characters())
            | st.builds(
                str.__add__, st.text("a./\\"), st.sampled_from([".py", ".CU", ".cubin", "hotlap.toml"])
            ),
            st.binary() | st.sampled_from([CODE, CUBIN, LAUNCH]),
        ),
        max_size=3,
    )
)
def test_any_upload_is_refused_or_gives_a_bundle_that_is_already_clean(uploads):
    with contextlib.suppress(IntakeError):
        bundle = make_bundle(uploads)
        assert make_bundle(bundle.contents.items()) == bundle


@examples
@given(
    st.lists(words, max_size=3),
    st.lists(words, max_size=3),
    st.sampled_from(["/", "\\"]),
    st.sampled_from([as_zip, as_tar, None]),
)
def test_a_path_that_climbs_is_refused_wherever_it_does(before, after, separator, pack):
    files = {"submission.py": CODE, separator.join([*before, "..", *after, "a.cu"]): CODE}
    with pytest.raises(IntakeError, match="outside"):
        make_bundle([("upload", pack(files))] if pack else files.items())


@settings(examples, max_examples=300)
@given(
    st.sampled_from(
        [as_zip({"a.py": CODE}), as_tar({"a.py": CODE}), as_tar({"é.py": CODE}, mode="w")[:2048]]
    ),
    st.lists(st.tuples(st.integers(0, 2048), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_a_damaged_archive_is_refused_or_read(archive, changes):
    damaged = bytearray(archive)
    for position, value in changes:
        damaged[position % len(damaged)] = value
    with contextlib.suppress(IntakeError):
        assert make_bundle([("upload", bytes(damaged))]).files


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_a_folder_is_read_without_its_ignored_files(tmp_path):
    write(tmp_path, {"submission.py": CODE, "lib/a.py": b"", ".git/HEAD": b"x", "env/pyvenv.cfg": b""})
    expected = {"submission.py": CODE, "lib/a.py": b""}
    assert dict(read_uploads([tmp_path])) == expected
    assert dict(read_uploads([tmp_path / "submission.py", tmp_path / "lib"])) == expected


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.symlink_to("b.py"), "link"),
        (os.mkfifo, "special file"),
        (lambda path: path.write_bytes(bytes(MAX_UPLOAD_BYTES + 1)), "too large"),
    ],
)
def test_what_cannot_be_read_from_a_folder_is_named(tmp_path, make, cause):
    make(tmp_path / "a.py")
    with pytest.raises(IntakeError, match=cause) as refusal:
        read_uploads([tmp_path])
    assert "a.py" in str(refusal.value)


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(IntakeError, match=r"gone\.py' does not exist"):
        read_uploads([tmp_path / "gone.py"])
