import pytest

from orchestrator.compatibility import pickle_versions, unmet_minimums, version_mismatches


@pytest.mark.parametrize(
    ("expected", "found", "mismatch"),
    [
        ("1.2", "1.2", False),
        ("1.2", "1.3", True),
        ("1.2", "", False),
        ("", "1.2", False),
        (None, "1.2", False),
        ("1.2", None, True),
        ("", None, True),
    ],
)
def test_a_library_mismatches_if_it_is_missing_or_known_to_differ(expected, found, mismatch):
    mismatches = version_mismatches({"library": expected}, {"library": found})
    assert mismatches == ([("library", expected, found)] if mismatch else [])


def test_only_stable_libraries_may_differ_within_a_major_version():
    versions = pickle_versions(["numpy", "sklearn", "not_installed"])
    any_minor = {name: version.endswith(".*") for name, version in versions.items()}
    assert any_minor == {"Python": False, "numpy": True, "sklearn": False}


@pytest.mark.parametrize(
    ("minimum", "version", "met"),
    [
        *(("2.52", version, True) for version in ("2.52.0", "2.100.1", "3.0.0.dev0")),
        *(("2.52", version, False) for version in ("2.51.2", "2.9.3")),
        *(("15", version, True) for version in ("15.0.0", "99.0.0")),
        *(("15", version, False) for version in ("14.0.2", "9.0.0")),
    ],
)
def test_a_minimum_is_compared_by_number(tmp_path, monkeypatch, minimum, version, met):
    (tmp_path / "library-0.dist-info").mkdir()
    (tmp_path / "library-0.dist-info/METADATA").write_text(f"Name: library\nVersion: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert unmet_minimums({"library": minimum}) == ([] if met else [("library", minimum, version)])
