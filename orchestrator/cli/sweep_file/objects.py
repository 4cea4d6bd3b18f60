"""Turn a sweep file's import paths and parameters into objects."""

import importlib
import inspect
import pkgutil
import sys
from pathlib import Path
from typing import Any

from orchestrator.cli.errors import InputError
from orchestrator.wording import quoted, suggestion


def allow_imports_from(folder: Path) -> None:
    """Put the user's folder on `sys.path`. It stays there, since unpickling a model needs it too.

    The folder goes last, so that a stray file cannot stand in for an installed package.
    """
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def import_object(path: str, key: str) -> Any:
    """The object at a dotted path. Here and below, `key` is the place in the file that errors name."""
    module_name, _, name = path.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        missing = error.name or module_name
        is_dependency = not f"{module_name}.".startswith(f"{missing}.")
        if is_dependency:
            raise InputError(
                f"{key}: {module_name} imports {missing}, which is missing. Install it."
            ) from None
        raise InputError(
            f"{key}: there is no module {quoted(missing)}. {_module_hint(missing, name)}"
        ) from None
    except Exception as error:
        raise InputError(f"{key}: importing {module_name} raised {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        public = [item for item in dir(module) if not item.startswith("_")]
        hint = _estimator_hint(name) or suggestion(name, public)
        raise InputError(f"{key}: {module_name} has no {quoted(name)}. {hint}")
    return getattr(module, name)


def _estimator_hint(name: str) -> str | None:
    """Suggest the import path of scikit-learn's estimator with this name, if it has one."""
    from sklearn.utils.discovery import all_estimators

    found = dict(all_estimators()).get(name)
    if found is None:
        return None
    public_module = found.__module__.partition("._")[0]
    return f"Did you mean '{public_module}.{name}'?"


def _module_hint(missing: str, name: str) -> str:
    parent = missing.rpartition(".")[0]
    places = getattr(sys.modules[parent], "__path__", []) if parent else None
    modules = [f"{parent}.{module.name}".lstrip(".") for module in pkgutil.iter_modules(places)]
    return _estimator_hint(name) or suggestion(missing, modules, "Install it, or put it by the sweep file.")


def instantiate(path: str, params: dict[str, Any], key: str, params_key: str) -> Any:
    """Call the class or factory at `path` with the file's parameters."""
    factory = import_object(path, key)
    if not callable(factory):
        raise InputError(f"{key}: {path} is not a class. Name the class, like sklearn.svm.SVC.")
    accepted = inspect.signature(factory).parameters
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
    arguments = {}
    for name, value in params.items():
        if name not in accepted and not takes_any_keyword:
            hint = suggestion(name, accepted) if accepted else "It takes none."
            raise InputError(f"{params_key}: {path} has no parameter {quoted(name)}. {hint}")
        default = accepted[name].default if name in accepted else None
        arguments[name] = build_value(value, default, f"{params_key}.{name}")
    try:
        return factory(**arguments)
    except Exception as error:
        raise InputError(f"{params_key}: {path} raised {type(error).__name__}: {error}") from error


def build_value(value: Any, default: Any, key: str) -> Any:
    """A parameter's value, with `{estimator: ...}` and `{function: ...}` built at any depth.

    YAML has no tuples. A list becomes one if the parameter's `default` is one, or if it is a named step.
    """
    if isinstance(value, list):
        items = [build_value(item, () if _is_named_step(item) else None, key) for item in value]
        return tuple(items) if isinstance(default, tuple) else items
    if isinstance(value, dict):
        return _build_mapping(value, key)
    if isinstance(value, str):
        if value == "None":
            raise InputError(f"{key}: None is a word in YAML. Write null.")
        if isinstance(default, bool) and value.lower() in ("yes", "no", "on", "off"):
            raise InputError(f"{key}: {quoted(value)} is a word in YAML. Write true or false.")
    return value


def _is_named_step(item: Any) -> bool:
    """Whether a list is like `[name, {estimator: ...}]`, which scikit-learn needs as a tuple."""
    return isinstance(item, list) and len(item) > 1 and isinstance(item[0], str) and isinstance(item[1], dict)


def _build_mapping(value: dict[Any, Any], key: str) -> Any:
    path = value.get("estimator", value.get("function"))
    if not isinstance(path, str):
        return {name: build_value(item, None, f"{key}.{name}") for name, item in value.items()}
    allowed = ("estimator", "params") if "estimator" in value else ("function",)
    params = value.get("params", {})
    if "." not in path.strip(".") or set(value) - set(allowed) or not isinstance(params, dict):
        raise InputError(
            f"{key}: write {{estimator: import.path, params: {{...}}}} or {{function: import.path}}."
        )
    if "function" in value:
        return import_object(path, key)
    return instantiate(path, params, f"{key}.estimator", f"{key}.params")
