"""Optional libraries, imported when they are first needed."""

from importlib import import_module
from typing import Any

from malsift.runtime.errors import MalsiftError

_EXTRAS = {"xgboost": "xgboost", "minionpy": "cec"}


def import_extra(module: str) -> Any:
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if package not in _EXTRAS:
            raise
        command = f'pip install ".[{_EXTRAS[package]}]"'
        raise MalsiftError(f"this needs {package}; in malsift's folder, run: {command}") from error
