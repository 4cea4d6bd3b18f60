"""Choose the files that a job needs on the cluster, and zip them."""

import hashlib
import io
import json
import re
import zipfile
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from ruamel.yaml import YAML

import orchestrator
from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.sweep_file.loading import load_sweep, local_files, parse_yaml
from orchestrator.cli.sweep_file.schema import SweepSpec
from orchestrator.cli.tables.options import as_list
from orchestrator.compatibility import pickle_versions
from orchestrator.results.storage import layout

#: The Jobs API takes 100 MiB. The rest is for this package's code and the zip's headers.
MAX_BYTES = 96 * 2**20
_ROOT = Path(orchestrator.__file__).parents[1]
_PACKAGES = ("orchestrator", "searchers")
#: The head must have this machine's versions of these, and of what the sweep imports.
_ALWAYS_COMPARED = ("sklearn", "numpy", "scipy", "pandas")
#: The parts of a folder that a resume reads. Reports are written again, and the rest is the user's.
_NEEDED_TO_RESUME = (
    layout.MANIFEST,
    layout.ELAPSED,
    f"{layout.SPLITS}/",
    f"{layout.SEARCHES}/",
    "summaries/",
)
ENTRY_SCRIPT = Path(on_head.__file__).relative_to(_ROOT).as_posix()


@dataclass(frozen=True)
class Upload:
    """A sweep file and the local files that it names."""

    sweep_file: Path
    spec: SweepSpec
    #: The sweep file, with its tables' paths as they are on the cluster.
    text: str
    #: Modules and tables, by their paths on the cluster.
    files: dict[str, Path]
    #: The libraries that the sweep file and its modules import.
    packages: list[str]

    @cached_property
    def digest(self) -> str:
        """A hash of the sweep file, its modules and its tables."""
        parts = [self.text]
        for name, path in self.files.items():
            with path.open("rb") as file:
                parts += [name, hashlib.file_digest(file, "sha256").hexdigest()]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def listing(self, earlier: dict[str, Path]) -> str:
        """What is sent, with sizes, for the user to read."""
        folder = self.sweep_file.parent
        rows = [
            (str(path.relative_to(folder) if path.is_relative_to(folder) else path), [path])
            for path in (self.sweep_file, *self.files.values())
        ]
        rows.append(("this package's code", list(_own_code().values())))
        if earlier:
            rows.append(("the results so far", list(earlier.values())))
        return "\n".join(f"{_format_size(sum(map(_size, paths))):>10}  {label}" for label, paths in rows)

    def earlier_results(self, folder: Path) -> dict[str, Path]:
        """The files in `folder` that a resume needs, by their paths in the upload.

        Fitted models are added smallest first while there is room, since the others can be refitted.
        """
        paths = [folder / name for name in on_head.result_files(folder) if name.startswith(_NEEDED_TO_RESUME)]
        chosen = [path for path in paths if path.suffix != ".pkl"]
        room = MAX_BYTES - sum(map(_size, [*self.files.values(), *chosen]))
        if room < 0:
            raise InputError(
                f"With the results in {folder}, the upload is {_format_size(-room)} past the limit of "
                f"{_format_size(MAX_BYTES)}. Give the tables as URIs, such as s3://bucket/table.parquet."
            )
        for model in sorted((path for path in paths if path.suffix == ".pkl"), key=_size):
            room -= _size(model)
            if room >= 0:
                chosen.append(model)
        return {f"{on_head.EARLIER_RESULTS}/{path.relative_to(folder).as_posix()}": path for path in chosen}

    def write(self, target: Path, earlier: dict[str, Path]) -> None:
        """Write the zip file, with this package's own code and the `earlier` results."""
        package = metadata.distribution(layout.FORMAT)
        job_spec = {
            "sweep_file": self.sweep_file.name,
            "releases": pickle_versions([*_ALWAYS_COMPARED, *self.packages]),
            "requires": _minimum_versions(package),
        }
        with zipfile.ZipFile(
            target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            for name, path in (self.files | _own_code() | earlier).items():
                archive.write(path, name)
            archive.writestr(self.sweep_file.name, self.text)
            archive.writestr(on_head.JOB_SPEC, json.dumps(job_spec))
            # This gives the uploaded code its version, where the package is not installed.
            archive.writestr(
                f"{package.name.replace('-', '_')}-{package.version}.dist-info/METADATA",
                f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {package.version}\n",
            )


def prepare_upload(sweep_file: Path) -> Upload:
    """Check a sweep file and find what it names. An upload that is too large is refused unread."""
    spec = load_sweep(sweep_file)
    local = local_files(spec)
    files = {path.relative_to(spec.folder).as_posix(): path for path in local.modules}
    cluster_paths = {
        given: f".job/tables/{n}/{path.name}" for n, (given, path) in enumerate(local.data.items())
    }
    files |= {cluster_paths[given]: path for given, path in local.data.items()}
    if (total := sum(map(_size, files.values()))) > MAX_BYTES:
        largest = max(files.values(), key=_size)
        raise InputError(
            f"The upload would be {_format_size(total)}, past the limit of {_format_size(MAX_BYTES)}. "
            f"Put {largest.name} ({_format_size(_size(largest))}) where the cluster can read it, "
            "and give its URI as `path`, such as s3://bucket/table.parquet."
        )
    packages = [name for name in local.packages if name not in _PACKAGES]
    return Upload(
        spec.folder / sweep_file.name, spec, _with_cluster_paths(sweep_file, cluster_paths), files, packages
    )


def _minimum_versions(package: metadata.Distribution) -> dict[str, str]:
    """The oldest version of each dependency that the code in the upload runs on.

    That is all that the head's Ray and pyarrow must meet: jobs travel over HTTP, and results in file formats
    that every such pyarrow reads and writes.
    """
    bounds = {}
    for line in package.requires or ():
        if ";" not in line:  # An extra's requirements have a condition.
            lowest = re.search(r">= *([\d.]+)", line)
            bounds[re.split(r"[^\w.-]", line)[0]] = lowest[1] if lowest else "0"
    return bounds


def _with_cluster_paths(sweep_file: Path, cluster_paths: dict[str, str]) -> str:
    content = parse_yaml(sweep_file)
    tables = as_list(content["data"])
    content["data"] = [table | {"path": cluster_paths.get(table["path"], table["path"])} for table in tables]
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(content, text)
    return text.getvalue()


def _own_code() -> dict[str, Path]:
    paths = [path for package in _PACKAGES for path in sorted((_ROOT / package).rglob("*"))]
    return {
        path.relative_to(_ROOT).as_posix(): path for path in paths if path.is_file() and path.suffix != ".pyc"
    }


def _size(path: Path) -> int:
    return path.stat().st_size


def _format_size(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size / 2**10:,.1f} KiB"
