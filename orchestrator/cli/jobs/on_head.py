"""The job itself: checks the head's libraries, runs the sweep, and packs its results as they appear.

Results leave as numbered zip files, the parcels, in a folder among Ray's logs. The Jobs address serves that
folder file by file, also after the job's end, and nothing rotates it.

This runs as a script and imports only the standard library, so that it can say which libraries are missing.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

#: In the upload: what to run and to expect, and the results of earlier runs.
JOB_SPEC, EARLIER_RESULTS = ".job/order.json", ".job/earlier"
#: Among Ray's logs, `OUTBOX/<job>/` has the parcels and their `CHUNK_COUNT`.
OUTBOX, CHUNK_COUNT = "orchestrator", "count"
#: In a parcel: what to do with its files, and their folder.
CHUNK_HEADER, CHUNK_FILES = "note.json", "files"
#: Files in a folder of results that belong to one machine.
HANDLE_FILE, LOCK = "job.json", "writer.lock"

_GROWING = "journal.arrows"
#: Models pickled under one release of these load under the others of its major version.
_STABLE = ("numpy", "pandas", "pyarrow", "scipy")


class _FileState(NamedTuple):
    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> "_FileState":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def is_copied(name: str) -> bool:
    """Whether a file of this name, in a folder of results, is copied between the machines."""
    return name.casefold() not in (HANDLE_FILE, LOCK) and not name.endswith(".partial")


def result_files(folder: Path) -> list[str]:
    """Descriptions come first, since a journal cannot be read without its own."""
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return sorted(filter(is_copied, names), key=lambda name: (not name.endswith(".json"), name))


class ChunkWriter:
    """Packs what has changed in a folder. The files that it has at the start are known to the receiver."""

    def __init__(self, folder: Path, outbox: Path) -> None:
        self._folder, self._outbox, self._count = folder, outbox, 0
        self._sent = {name: _FileState.of((folder / name).stat()) for name in result_files(folder)}
        outbox.mkdir(parents=True)
        self._announce()

    def pack(self, output: str = "", exit_code: int | None = None) -> None:
        """Publish a parcel, if there is news. The one with an exit code is the last."""
        path, names = self._outbox / f"{self._count}.zip", result_files(self._folder)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as parcel:
            offsets = dict(self._add_changes(parcel, names))
            removed = sorted(self._sent.keys() - names)
            output = output.replace(str(self._folder), "\0")
            note = {"offsets": offsets, "removed": removed, "output": output, "exit_code": exit_code}
            parcel.writestr(CHUNK_HEADER, json.dumps(note))
        for name in removed:
            del self._sent[name]
        if offsets or removed or output or exit_code is not None:
            self._count += 1
            self._announce()

    def _add_changes(self, parcel: zipfile.ZipFile, names: list[str]) -> Iterator[tuple[str, int | None]]:
        """Yields each changed file, with the offset of its new part, or None where it is replaced whole."""
        for name in names:
            with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                before, now = self._sent.get(name), _FileState.of(os.fstat(file.fileno()))
                if before == now:
                    continue
                offset = None
                if name.endswith(_GROWING) and (before is None or before.inode == now.inode):
                    offset = file.seek(before.size if before else 0)
                with parcel.open(f"{CHUNK_FILES}/{name}", "w", force_zip64=True) as packed:
                    shutil.copyfileobj(file, packed)
                self._sent[name] = now._replace(size=file.tell())
                yield name, offset

    def _announce(self) -> None:
        draft = self._outbox / f"{CHUNK_COUNT}.partial"
        draft.write_text(str(self._count), encoding="ascii")
        draft.replace(self._outbox / CHUNK_COUNT)


def releases(modules: Iterable[str]) -> dict[str, str]:
    """The releases of Python and of those modules that are installed, as far as they have to agree."""
    found, owners = {"Python": "{}.{}".format(*sys.version_info)}, metadata.packages_distributions()
    for module in owners.keys() & set(modules):
        release = metadata.version(min(owners[module]))
        found[module] = release.partition(".")[0] + ".*" if module in _STABLE else release
    return found


def shortcomings(order: dict[str, Any]) -> list[str]:
    """How this machine's libraries fall short of those that the job was sent from."""
    here = releases(order["releases"])
    faults = [
        f"{name} is {here.get(name, 'missing')} there and {release} here"
        for name, release in order["releases"].items()
        if here.get(name) != release
    ]
    for name, lowest in order["requires"].items():
        package = next(iter(metadata.distributions(name=name)), None)
        if package is None:
            faults.append(f"{name} is missing there")
        elif _numbers(package.version) < _numbers(lowest):
            faults.append(f"{name} is {package.version} there and must be at least {lowest}")
    return faults


def _numbers(version: str) -> list[int]:
    """The first three numbers of a version, for comparing: 2.52 gives 2, 52 and 0."""
    return [int(number) for number in [*re.findall(r"\d+", version), 0, 0, 0][:3]]


def _new_lines(log: BinaryIO, ended: bool) -> str:
    text = log.read()
    whole = len(text) if ended else text.rfind(b"\n") + 1
    log.seek(whole - len(text), os.SEEK_CUR)
    return text[:whole].decode(errors="replace")


def _run(sweep_file: str, results: Path, packer: ChunkWriter) -> int:
    command = [sys.executable, "-m", "orchestrator", "run", "--out", str(results), "--progress", "--ray"]
    started, log_file = time.monotonic(), results.with_name("output")
    # `orchestrator stop` interrupts both processes. This one stays, to pack what the other leaves.
    signal.signal(signal.SIGINT, lambda *_: None)
    with log_file.open("wb") as sink, log_file.open("rb") as log:
        run = subprocess.Popen([*command, "--", sweep_file], stdout=sink, stderr=subprocess.STDOUT)
        code = None
        while code is None:
            # Parcels come less often as a job ages, so that catching up on a long one stays quick.
            with suppress(subprocess.TimeoutExpired):
                code = run.wait(min(max((time.monotonic() - started) / 100, 1), 10))
            output = _new_lines(log, code is not None)
            print(output, end="", flush=True)
            packer.pack(output, code)
    return code


def main(job: str) -> int:
    """Ray starts this in the unpacked upload, which is three levels under its session's folder."""
    session, order = Path.cwd().parents[2], json.loads(Path(JOB_SPEC).read_bytes())
    work = session / OUTBOX / job
    results = work / "results"
    results.mkdir(parents=True)
    try:
        if Path(EARLIER_RESULTS).is_dir():
            shutil.copytree(EARLIER_RESULTS, results, dirs_exist_ok=True)
        packer = ChunkWriter(results, session / "logs" / OUTBOX / job)
        if faults := shortcomings(order):
            error = f"Error: the cluster's head differs: {'; '.join(faults)}. Install the same on every node."
            print(error)
            packer.pack(error + "\n", 1)
            return 1
        return _run(order["sweep_file"], results, packer)
    finally:
        shutil.rmtree(work)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
