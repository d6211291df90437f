"""Installs one conda package with what it needs. Progress goes to stderr, a failure's reason to stdout.

python -m hotlap_cli.system.conda_install CHANNEL SPEC CACHE STAGED_PREFIX FINAL_PREFIX
"""

import asyncio
import os
import sys
from pathlib import Path


async def _install(channel: str, spec: str, cache: Path, staged: Path, final: Path) -> None:
    import rattler  # here, so that its absence is reported like any other failure

    records = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  downloading {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr)
    await rattler.install(
        records,
        target_prefix=staged,
        alternative_target_prefix=final,
        cache_dir=cache / "packages",
        execute_link_scripts=False,
        show_progress=True,  # bars, on a terminal only
    )
    print("  done", file=sys.stderr)


def _main(channel: str, spec: str, *folders: str) -> int:
    try:
        asyncio.run(_install(channel, spec, *map(Path, folders)))
    except Exception as error:  # rattler's errors have no base class of their own
        print(error, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # Skips the interpreter's teardown, which rattler's threads may still call into.
    os._exit(_main(*sys.argv[1:]))
