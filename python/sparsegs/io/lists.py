"""A list of individuals."""

from .output import unescape
from .paths import PathLike
from .phenotypes import read_phenotypes
from .text import ID_WORDS, numbered_lines, open_bytes, split, word

_HEADINGS = ID_WORDS | {"parent", "parents", "name", "x"}  # R heads a lone vector with x


def read_identifiers(path: PathLike) -> list[str]:
    """One identifier a line, with or without a heading; or the identifiers of any table."""
    with open_bytes(path) as stream:
        lines = [line for _, line in numbered_lines(stream) if line.strip() and line[0] != "#"]
    rows = [
        [*filter(None, split(line.replace("\t", ",").replace(";", ","), ","))] for line in lines
    ]
    if any(len(cells) > 1 for cells in rows) or str(path).endswith(".fam"):
        return read_phenotypes(path, ()).index.tolist()
    names = [unescape(cells[0]) for cells in rows if cells]
    return names[1:] if names and word(names[0]) in _HEADINGS else names
