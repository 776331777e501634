"""Pedigree files."""

from ..data.pedigree import Pedigree
from .parents import read_parents
from .paths import PathLike


def read_pedigree(path: PathLike, *, ploidy: int = 2, family_ids: bool = False) -> Pedigree:
    """Reads a table of individuals, sires and dams."""
    table = read_parents(path, family_ids)
    return Pedigree.of(table["id"], table["sire"], table["dam"], ploidy)
