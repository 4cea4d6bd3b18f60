"""A second import of a module stands for a worker's."""

import sys
from types import ModuleType

import pytest

from orchestrator.executors import module_settings

SOURCE = """
import threading
from types import SimpleNamespace
import pandas as pd

COSTS = pd.DataFrame({'miss': [1, 5]})
_PRIVATE, CONFIG = 1, SimpleNamespace(weight=1)
_loaded, _lock = False, None

class Weights:
    first = 1

    @staticmethod
    def second(*, value=1):
        return value

def helper():
    return 1

def other():
    return 2

def score():
    return _PRIVATE * CONFIG.weight * Weights.first * Weights.second() * helper()

def lock():
    global _loaded, _lock
    if not _loaded:
        _loaded, _lock = True, threading.Lock()
    return _lock
"""


@pytest.fixture
def imported(monkeypatch, request):
    def import_afresh(change=""):
        module = ModuleType(f"mine{id(request)}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(SOURCE + change, vars(module))
        return module

    return import_afresh


def send(settings, worker):
    module_settings.write(worker, settings)
    return worker


@pytest.mark.parametrize(
    "change",
    [
        "_PRIVATE = 2",
        "CONFIG.weight = 2",
        "Weights.first = 2",
        "Weights.second.__kwdefaults__ = {'value': 2}",
        "helper = other",
    ],
)
def test_a_setting_is_sent_wherever_it_is_kept(imported, change):
    settings = module_settings.read(imported(change))
    assert send(settings, imported()).score() == 2


def test_a_patch_that_the_caller_has_undone_is_undone_on_a_warm_worker(imported):
    patched, undone = (module_settings.read(imported(change)) for change in ("helper = other", ""))
    assert send(undone, send(patched, imported())).score() == 1


def test_a_private_flag_is_not_sent_without_the_object_that_it_stands_for(imported):
    settings = module_settings.read(imported("lock()"))
    assert send(settings, imported()).lock() is not None


@pytest.mark.parametrize(("change", "differing"), [("", []), ("COSTS = COSTS * 2", ["COSTS"])])
def test_a_table_that_the_import_does_not_give_is_named(imported, change, differing):
    settings = module_settings.read(imported(change))
    assert module_settings.write(imported(), settings) == differing
