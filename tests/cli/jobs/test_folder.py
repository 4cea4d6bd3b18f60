"""The local folder of a job's results, and the chunks that the head publishes for it."""

import json
import random
import zipfile

import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.folder import lock_folder, read_handle, unpack_chunk
from orchestrator.results import files
from orchestrator.results.storage import Store

JOURNAL = "searches/a/journal.arrows"


class Transfer:
    def __init__(self, root):
        self.there, self.here, self.outbox = root / "there", root / "here", root / "outbox"
        for folder in (self.there, self.here):
            files.replace(folder / JOURNAL, b"earlier")
        self.writer = on_head.ChunkWriter(self.there, self.outbox)

    def append(self, content):
        with (self.there / JOURNAL).open("ab") as file:
            file.write(content)

    def chunks(self):
        count = int((self.outbox / on_head.CHUNK_COUNT).read_text())
        return [self.outbox / f"{number}.zip" for number in range(count)]


@pytest.fixture
def transfer(tmp_path):
    return Transfer(tmp_path)


def content(folder):
    return {name: (folder / name).read_bytes() for name in on_head.result_files(folder)}


@pytest.mark.parametrize("seed", range(5))
def test_the_copy_follows_any_series_of_changes_even_if_chunks_are_repeated(transfer, seed):
    chance, unpacked = random.Random(seed), 0
    changes = [
        lambda: transfer.append(chance.randbytes(9)),
        lambda: files.replace(
            transfer.there / JOURNAL, (transfer.there / JOURNAL).read_bytes()[:-3], sync=False
        ),
        lambda: files.replace(transfer.there / "elapsed.json", chance.randbytes(5), sync=False),
        lambda: (transfer.there / "elapsed.json").unlink(missing_ok=True),
        lambda: None,
    ]
    for _ in range(30):
        chance.choice(changes)()
        transfer.writer.publish()
        for chunk in transfer.chunks()[unpacked:] * 2:
            unpack_chunk(chunk, transfer.here)
        unpacked = len(transfer.chunks())
        assert content(transfer.here) == content(transfer.there)


def test_only_changes_are_sent(transfer):
    model = random.Random(0).randbytes(3 * 2**20)
    files.replace(transfer.there / "model.pkl", model, sync=False)
    transfer.append(model[: 2**20])
    transfer.writer.publish()
    transfer.writer.publish()
    transfer.append(b"more")
    (transfer.there / "writer.lock").touch()
    (transfer.there / ".model.pkl.partial").write_bytes(model[: 2**20])
    transfer.writer.publish(f"Report: {transfer.there}/report.html", 0)
    large, small = transfer.chunks()
    assert small.stat().st_size < 1000
    unpack_chunk(large, transfer.here)
    header = unpack_chunk(small, transfer.here)
    assert (header.output, header.exit_code) == ("Report: \0/report.html", 0)
    assert content(transfer.here) == {JOURNAL: b"earlier" + model[: 2**20] + b"more", "model.pkl": model}


@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b[:200] + bytes([b[200] ^ 1]) + b[201:]])
def test_a_damaged_chunk_is_not_written(transfer, damage):
    transfer.append(random.Random(0).randbytes(1000))
    transfer.writer.publish()
    [chunk] = transfer.chunks()
    chunk.write_bytes(damage(chunk.read_bytes()))
    with pytest.raises(ConnectionError, match="damaged"):
        unpack_chunk(chunk, transfer.here)
    assert content(transfer.here) == {JOURNAL: b"earlier"}


@pytest.mark.parametrize("local", [b"earlier, and a local run's", b"ear"])
def test_a_journal_that_changed_here_is_kept(transfer, local):
    transfer.append(b", and the job's")
    transfer.writer.publish()
    (transfer.here / JOURNAL).write_bytes(local)
    with pytest.raises(InputError, match="was changed here"):
        unpack_chunk(transfer.chunks()[0], transfer.here)
    assert content(transfer.here) == {JOURNAL: local}


@pytest.mark.posix
@pytest.mark.parametrize("key", ["offsets", "removed"])
@pytest.mark.parametrize(
    "name",
    ["../x", "a/../../x", "{root}/x", "link/x", "..\\x", "C:x", "", "JOB.json", "./job.json", "job.json."],
)
def test_names_stay_inside_the_folder(transfer, tmp_path, name, key):
    name = name.format(root=tmp_path)
    (tmp_path / "x").write_text("mine")
    (transfer.here / "link").symlink_to(tmp_path)
    header = {"offsets": {}, "removed": [], "output": "", "exit_code": None}
    with zipfile.ZipFile(tmp_path / "chunk.zip", "w") as chunk:
        chunk.writestr(
            on_head.CHUNK_HEADER, json.dumps(header | {key: {name: None} if key == "offsets" else [name]})
        )
        chunk.writestr(f"{on_head.CHUNK_FILES}/{name}", "theirs")
    with pytest.raises(InputError, match="has no place"):
        unpack_chunk(tmp_path / "chunk.zip", transfer.here)
    assert (tmp_path / "x").read_text() == "mine"


def test_a_folder_has_one_writer(tmp_path):
    with Store(tmp_path, "sweep"), pytest.raises(ValueError, match="Another command"), lock_folder(tmp_path):
        pass


def test_a_handle_keeps_its_keys_on_disk(tmp_path):
    stored = {"address": "http://head", "job": "a-1", "inputs": "hash", "parcels": 3, "exit_code": None}
    (tmp_path / "job.json").write_text(json.dumps(stored))
    handle = read_handle(tmp_path)
    handle.n_chunks += 1
    handle.save(tmp_path)
    assert json.loads((tmp_path / "job.json").read_text()) == stored | {"parcels": 4}
