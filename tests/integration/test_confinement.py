"""Libraries' private names appear only in the modules that are listed for them."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]

#: Each module that may use a private name, and the tests that fail when the library changes one.
ALLOWED = {
    "orchestrator/evaluation/shortcuts/private.py": "evaluation/shortcuts",
    "orchestrator/evaluation/sklearn_private.py": "integration/test_private_names.py",
    "orchestrator/executors/tune/local_ray.py": "executors/test_local_ray.py",
    "orchestrator/results/fingerprint/estimators.py": "integration/test_private_names.py",
    "orchestrator/results/pickles.py": "integration/test_private_names.py",
}
#: Public in the standard library, despite their look.
DOCUMENTED = {"_asdict", "_current_frames", "_exit", "_field_defaults", "_fields", "_make", "_replace"}


def defined(node):
    """The names that a node binds."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
            return [name]
        case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
            return [name]
    return []


def reached(node):
    """The dotted names that a node takes from somewhere else."""
    match node:
        case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=str(name)):
            return [name]
        case ast.Call(func=ast.Name(id="getattr" | "hasattr" | "setattr" | "replaced"), args=[_, name, *_]):
            return [name.value] if isinstance(name, ast.Constant) else []
        case ast.Compare(left=ast.Name(id="name"), comparators=[ast.Constant(value=str(name))]):
            return [name]
        case ast.Constant(value=str(text)) if re.fullmatch(r"\w+(\.\w+)+", text):
            return [text]
    return []


def inherited(node):
    """The names that a node takes from `super()`."""
    match node:
        case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name):
            return [name]
    return []


def foreign_private_names(sources):
    """By file, the names with a leading underscore that it uses and that none of the files defines."""
    nodes = {file: list(ast.walk(ast.parse(text))) for file, text in sources.items()}
    ours = Counter(name for each in nodes.values() for node in each for name in defined(node))
    found = {}
    for file, each in nodes.items():
        parts = {part for node in each for name in reached(node) for part in name.split(".")}
        # A name that we define only once, and yet inherit, comes from a library's base class.
        overridden = {name for node in each for name in inherited(node) if ours[name] < 2}
        if names := sorted(filter(is_private, (parts - ours.keys() - DOCUMENTED) | overridden)):
            found[file] = names
    return found


def is_private(name):
    return re.fullmatch(r"_[A-Za-z]\w*", name) is not None


def test_only_the_listed_modules_use_private_names():
    paths = [path for package in ("orchestrator", "searchers") for path in (ROOT / package).rglob("*.py")]
    found = foreign_private_names({path.relative_to(ROOT).as_posix(): path.read_text() for path in paths})
    assert {file: names for file, names in found.items() if file not in ALLOWED} == {}
    assert found.keys() == ALLOWED.keys()
    assert all((ROOT / "tests" / guard).exists() for guard in ALLOWED.values())


def test_the_scan_sees_each_way_to_reach_a_name():
    code = """
import a._module
from a._package import _imported
a._patched = getattr(a, "_looked_up")
sys.modules["a._loaded"]
class Mine(Theirs):
    def _hook(self):
        self._own = super()._hook()
        return self._own
"""
    names = ["_hook", "_imported", "_loaded", "_looked_up", "_module", "_package", "_patched"]
    assert foreign_private_names({"file": code}) == {"file": names}
