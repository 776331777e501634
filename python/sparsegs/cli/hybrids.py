"""The arguments with which ``predict`` takes crosses as its candidates."""

import argparse
from typing import Any

from . import LIST, data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("hybrids; GENOTYPES are then the parents'").add_argument
    add("--crosses", metavar="FILE", help="a table of the crosses to predict")
    add("--parents", metavar="A,B", help="its two columns of parents", **LIST)


def listed_crosses(args: argparse.Namespace) -> Any:
    """The columns first and second, indexed by cross; None if the candidates are no crosses."""
    from ..models.hybrids import parent_pairs
    from ..models.traits import Columns

    path = args.crosses or args.covariates
    if not (args.parents or args.crosses):
        return None
    if not (args.parents and path):
        raise ValueError(
            "give the table of crosses with --crosses, and its two columns of parents with "
            "--parents; sparsegs crosses ranks all pairs"
        )
    table = data.read_table(args, path, None, Columns((), parents=args.parents))
    return parent_pairs(table, args.parents)
