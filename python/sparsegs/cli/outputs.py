"""Naming result files, and checking them before any long work starts."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..io.output import refuse_overwrite
from ..runtime.extras import import_extra


def for_each_trait(path: str, traits: Sequence[str]) -> list[Path]:
    """`path` for one trait; for several, its name with each trait before the suffix."""
    whole = Path(path)
    if len(traits) == 1:
        return [whole]
    names = (re.sub(r"[^\w.-]", "_", trait) for trait in traits)
    return [whole.with_name(f"{whole.stem}.{name}{whole.suffix}") for name in names]


def numbered(path: Path) -> Iterator[Path]:
    """Yields the path, and then the path with -2, -3 and so on."""
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))


def check_outputs(
    results: Sequence[tuple[Path, str]], inputs: Iterable[str | Path], force: bool
) -> None:
    """Raise unless each result can be written without the loss of an input or of another file.

    Each path comes with its kind, as `is_result` knows them: it may replace an empty file, or an
    earlier result of that kind. With `force` it may replace anything but an input.
    """
    outputs = [path for path, _ in results]
    refuse_overwrite(outputs, inputs)
    uses = Counter(os.path.realpath(path).casefold() for path in outputs)
    for path in outputs:
        if uses[os.path.realpath(path).casefold()] > 1:
            raise ValueError(f"two results would be written to {path}; choose other names")
        if path.is_dir():
            raise ValueError(f"{path} is a folder; give the name of a file")
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"cannot write {path}: permission denied")
        if path.suffix.lower() == ".xlsx":
            import_extra("openpyxl", "xlsx")
    for path, kind in results:
        if not force and path.is_file() and path.stat().st_size:
            from ..io.results import is_result

            if not is_result(path, kind):
                raise ValueError(
                    f"{path} exists, and is not an earlier result of this kind ({kind}); choose "
                    "another name, or give --force to replace it"
                )
