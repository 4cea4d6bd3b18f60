"""Results that are packed on the head and unpacked on the laptop."""

import json
import random
import zipfile

import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.parcels import unpack
from orchestrator.results import files

JOURNAL = "searches/a/journal.arrows"


class Route:
    def __init__(self, root):
        self.there, self.here, self.outbox = root / "there", root / "here", root / "outbox"
        for folder in (self.there, self.here):
            files.replace(folder / JOURNAL, b"earlier")
        self.packer = on_head.ChunkWriter(self.there, self.outbox)

    def append(self, content):
        with (self.there / JOURNAL).open("ab") as file:
            file.write(content)

    def parcels(self):
        count = int((self.outbox / on_head.CHUNK_COUNT).read_text())
        return [self.outbox / f"{number}.zip" for number in range(count)]


@pytest.fixture
def route(tmp_path):
    return Route(tmp_path)


def content(folder):
    return {name: (folder / name).read_bytes() for name in on_head.result_files(folder)}


@pytest.mark.parametrize("seed", range(5))
def test_the_copy_follows_any_series_of_changes_even_if_parcels_are_repeated(route, seed):
    chance, unpacked = random.Random(seed), 0
    changes = [
        lambda: route.append(chance.randbytes(9)),
        lambda: files.replace(route.there / JOURNAL, (route.there / JOURNAL).read_bytes()[:-3], sync=False),
        lambda: files.replace(route.there / "elapsed.json", chance.randbytes(5), sync=False),
        lambda: (route.there / "elapsed.json").unlink(missing_ok=True),
        lambda: None,
    ]
    for _ in range(30):
        chance.choice(changes)()
        route.packer.pack()
        for parcel in route.parcels()[unpacked:] * 2:
            unpack(parcel, route.here)
        unpacked = len(route.parcels())
        assert content(route.here) == content(route.there)


def test_only_news_travels(route):
    model = random.Random(0).randbytes(30 * 2**20)
    files.replace(route.there / "model.pkl", model, sync=False)
    route.append(model[: 2**20])
    route.packer.pack()
    route.packer.pack()
    route.append(b"more")
    (route.there / "writer.lock").touch()
    (route.there / ".model.pkl.partial").write_bytes(model[: 2**20])
    route.packer.pack(f"Report: {route.there}/report.html", 0)
    large, small = route.parcels()
    assert small.stat().st_size < 1000
    unpack(large, route.here)
    note = unpack(small, route.here)
    assert (note.output, note.exit_code) == ("Report: \0/report.html", 0)
    assert content(route.here) == {JOURNAL: b"earlier" + model[: 2**20] + b"more", "model.pkl": model}


@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b[:200] + bytes([b[200] ^ 1]) + b[201:]])
def test_a_damaged_parcel_is_not_written(route, damage):
    route.append(random.Random(0).randbytes(1000))
    route.packer.pack()
    [parcel] = route.parcels()
    parcel.write_bytes(damage(parcel.read_bytes()))
    with pytest.raises(ConnectionError, match="damaged"):
        unpack(parcel, route.here)
    assert content(route.here) == {JOURNAL: b"earlier"}


@pytest.mark.parametrize("local", [b"earlier, and a local run's", b"ear"])
def test_a_journal_that_changed_here_is_kept(route, local):
    route.append(b", and the job's")
    route.packer.pack()
    (route.here / JOURNAL).write_bytes(local)
    with pytest.raises(InputError, match="was changed here"):
        unpack(route.parcels()[0], route.here)
    assert content(route.here) == {JOURNAL: local}


@pytest.mark.posix
@pytest.mark.parametrize("key", ["offsets", "removed"])
@pytest.mark.parametrize(
    "name",
    ["../x", "a/../../x", "{root}/x", "link/x", "..\\x", "C:x", "", "JOB.json", "./job.json", "job.json."],
)
def test_names_stay_inside_the_folder(route, tmp_path, name, key):
    name = name.format(root=tmp_path)
    (tmp_path / "x").write_text("mine")
    (route.here / "link").symlink_to(tmp_path)
    note = {"offsets": {}, "removed": [], "output": "", "exit_code": None}
    with zipfile.ZipFile(tmp_path / "parcel.zip", "w") as parcel:
        parcel.writestr(
            on_head.CHUNK_HEADER, json.dumps(note | {key: {name: None} if key == "offsets" else [name]})
        )
        parcel.writestr(f"{on_head.CHUNK_FILES}/{name}", "theirs")
    with pytest.raises(InputError, match="has no place"):
        unpack(tmp_path / "parcel.zip", route.here)
    assert (tmp_path / "x").read_text() == "mine"
