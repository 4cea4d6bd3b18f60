"""The job on a cluster's head: check the libraries, run the sweep, and publish its results as they appear.

Results are published as chunks: numbered zip files that hold what changed since the one before. They go to
the outbox, a folder among Ray's logs. The Jobs address serves that folder file by file, also after the job
has ended, and nothing rotates it.

This runs as a script and needs only the standard library, so that it can say which libraries are missing.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

if __name__ == "__main__":
    # Import the package that was uploaded with this script, whatever is installed on the head.
    sys.path.insert(0, str(Path(__file__).resolve().parents[3]))

from orchestrator.compatibility import pickle_versions, unmet_minimums, version_mismatches
from orchestrator.results.redaction import redact

#: In the upload: the sweep file's name and the library versions that it needs.
JOB_SPEC = ".job/order.json"
#: In the upload: the results of earlier runs, to resume from.
EARLIER_RESULTS = ".job/earlier"
#: Among Ray's logs, `OUTBOX/<job>/` holds the chunks, and their number in the file `CHUNK_COUNT`.
OUTBOX, CHUNK_COUNT = "orchestrator", "count"
#: In a chunk: what to do with its files, and the folder that holds them.
CHUNK_HEADER, CHUNK_FILES = "note.json", "files"
#: Files in a folder of results that belong to one machine.
HANDLE_FILE, _LOCK_FILE = "job.json", "writer.lock"
#: In a chunk's output, this stands for the folder of results, whose path differs between the machines.
FOLDER_PLACEHOLDER = "\0"

#: A file with this name grows by appending, so only its new part is sent.
_JOURNAL = "journal.arrows"


class _FileState(NamedTuple):
    """Enough of a file's status to tell whether it has been changed or replaced."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> "_FileState":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def is_copied(name: str) -> bool:
    """Whether a file of this name, in a folder of results, is copied between the machines."""
    return name.casefold() not in (HANDLE_FILE, _LOCK_FILE) and not name.endswith(".partial")


def result_files(folder: Path) -> list[str]:
    """The files to copy. JSON comes first, since a journal cannot be read without its search's JSON."""
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return sorted(filter(is_copied, names), key=lambda name: (not name.endswith(".json"), name))


class ChunkWriter:
    """Publishes a folder's changes as chunks. The receiver already has its initial files."""

    def __init__(self, folder: Path, outbox: Path) -> None:
        self._folder = folder
        self._outbox = outbox
        self._count = 0
        self._sent = {name: _FileState.of((folder / name).stat()) for name in result_files(folder)}
        outbox.mkdir(parents=True)
        self._write_count()

    def publish(self, output: str = "", exit_code: int | None = None) -> None:
        """Publish a chunk, if anything is new. The one with an exit code is the last."""
        path = self._outbox / f"{self._count}.zip"
        names = result_files(self._folder)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as chunk:
            offsets = dict(self._add_changes(chunk, names))
            removed = sorted(self._sent.keys() - names)
            output = output.replace(str(self._folder), FOLDER_PLACEHOLDER)
            header = {"offsets": offsets, "removed": removed, "output": output, "exit_code": exit_code}
            chunk.writestr(CHUNK_HEADER, json.dumps(header))
        for name in removed:
            del self._sent[name]
        if offsets or removed or output or exit_code is not None:
            self._count += 1
            self._write_count()

    def _add_changes(self, chunk: zipfile.ZipFile, names: list[str]) -> Iterator[tuple[str, int | None]]:
        """Add each changed file. Yield its name and the offset of its new part, or None if sent whole."""
        for name in names:
            with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                before, now = self._sent.get(name), _FileState.of(os.fstat(file.fileno()))
                if before == now:
                    continue
                offset = None
                if name.endswith(_JOURNAL) and (before is None or before.inode == now.inode):
                    offset = file.seek(before.size if before else 0)
                with chunk.open(f"{CHUNK_FILES}/{name}", "w", force_zip64=True) as packed:
                    shutil.copyfileobj(file, packed)
                self._sent[name] = now._replace(size=file.tell())
                yield name, offset

    def _write_count(self) -> None:
        draft = self._outbox / f"{CHUNK_COUNT}.partial"
        draft.write_text(str(self._count), encoding="ascii")
        draft.replace(self._outbox / CHUNK_COUNT)


def library_problems(job_spec: dict[str, Any]) -> list[str]:
    """How the head's libraries differ from the submitter's, for whom the head is "there"."""
    expected = job_spec["releases"]
    problems = [
        f"{library} is {found or 'missing'} there and {wanted} here"
        for library, wanted, found in version_mismatches(expected, pickle_versions(expected))
    ]
    for library, minimum, found in unmet_minimums(job_spec["requires"]):
        if found is None:
            problems.append(f"{library} is missing there")
        else:
            problems.append(f"{library} is {found} there and must be at least {minimum}")
    return problems


def _new_lines(log: BinaryIO, ended: bool) -> str:
    """Read on in the log. An unfinished last line is left for later, unless the run has ended."""
    text = log.read()
    whole = len(text) if ended else text.rfind(b"\n") + 1
    log.seek(whole - len(text), os.SEEK_CUR)
    return text[:whole].decode(errors="replace")


def _run(sweep_file: str, results: Path, chunks: ChunkWriter) -> int:
    """Run the sweep in a child process, publishing its output and results until it ends."""
    command = [sys.executable, "-m", "orchestrator", "run", "--out", str(results), "--progress", "--ray"]
    started = time.monotonic()
    log_file = results.with_name("output")
    # `orchestrator stop` interrupts both processes. This one stays, to publish the last results.
    signal.signal(signal.SIGINT, lambda *_: None)
    with log_file.open("wb") as sink, log_file.open("rb") as log:
        run = subprocess.Popen([*command, "--", sweep_file], stdout=sink, stderr=subprocess.STDOUT)
        code = None
        while code is None:
            # Chunks come less often as a job ages, so that catching up on a long one stays quick.
            interval = min(max((time.monotonic() - started) / 100, 1), 10)
            with suppress(subprocess.TimeoutExpired):
                code = run.wait(interval)
            output = redact(_new_lines(log, code is not None))
            print(output, end="", flush=True)
            chunks.publish(output, code)
    return code


def main(job: str) -> int:
    """Ray starts this in the unpacked upload, which is three levels under its session's folder."""
    session = Path.cwd().parents[2]
    job_spec = json.loads(Path(JOB_SPEC).read_bytes())
    work = session / OUTBOX / job
    results = work / "results"
    results.mkdir(parents=True)
    try:
        if Path(EARLIER_RESULTS).is_dir():
            shutil.copytree(EARLIER_RESULTS, results, dirs_exist_ok=True)
        chunks = ChunkWriter(results, session / "logs" / OUTBOX / job)
        if problems := library_problems(job_spec):
            listing = "; ".join(problems)
            error = f"Error: the cluster's head differs: {listing}. Install the same on every node."
            print(error)
            chunks.publish(error + "\n", 1)
            return 1
        return _run(job_spec["sweep_file"], results, chunks)
    finally:
        shutil.rmtree(work)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
