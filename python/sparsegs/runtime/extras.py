"""Optional packages."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"this needs {module}: run pip install '.[{extra}]' in sparsegs' source folder"
        raise ImportError(message, name=module) from error
