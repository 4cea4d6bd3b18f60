"""Check `cluster.yaml`, and write the files from which its nodes install. `make cluster` runs this.

It is a script, to be run by the Python that will submit jobs: the nodes get that Python's library versions.
"""

import re
import sys
from importlib import metadata
from pathlib import Path

_PACKAGE = "tuning-orchestrator"


def mistakes(cluster_file: str) -> list[str]:
    """What the user has to change in the file's text before `ray up`."""
    found = []
    python = "py{}{}".format(*sys.version_info)
    image = re.search(r"^ *image: .*-(py\d+)", cluster_file, re.MULTILINE)
    if image and image[1] != python:
        found.append(
            f"Change {image[1]} to {python} in the Docker image, so that the nodes have your Python."
        )
    if re.search(r"^ *ImageId: .*FILL-IN", cluster_file, re.MULTILINE):
        found.append("Fill in ImageId. The comment above it has the command that gives one.")
    return found


def installed_versions() -> dict[str, str]:
    """Versions by normalised name, without labels like `+cpu`, which only a private index could match."""
    versions: dict[str, str] = {}
    for package in metadata.distributions():
        if name := package.metadata["Name"]:
            versions.setdefault(re.sub(r"[-_.]+", "-", name).lower(), package.version.partition("+")[0])
    return versions


def main(cluster_file: Path, folder: Path) -> str | None:
    """Write the files into `folder`, which holds this package's wheel. Return an error message, or None."""
    versions = installed_versions()
    if versions.pop(_PACKAGE, None) is None:
        return f"{sys.executable} lacks {_PACKAGE}. Set PYTHON to the Python that you will submit jobs with."
    if found := mistakes(cluster_file.read_text(encoding="utf-8")):
        return "\n".join(f"{cluster_file}: {mistake}" for mistake in found)
    # The wheel is named in full, because older ones stay on a node: Ray's rsync deletes nothing.
    (wheel,) = folder.glob(f"{_PACKAGE.replace('-', '_')}-*.whl")
    (folder / "requirements.txt").write_text(f"./{wheel.name}[cluster]\n", encoding="utf-8")
    pins = "".join(f"{name}=={version}\n" for name, version in sorted(versions.items()))
    (folder / "constraints.txt").write_text(pins, encoding="utf-8")
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
