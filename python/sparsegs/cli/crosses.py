"""``sparsegs crosses``."""

import argparse
import os
from pathlib import Path

from . import data, genotypes, importing, listed_names, say
from .options import positive
from .outputs import check_outputs
from .predict import candidates_for

_OPTIONS = "cm_per_mb", "progeny", "selected", "rank_by", "lower_is_better", "max_inbreeding", "top"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file written by sparsegs fit")
    genotypes.add_genotype_arguments(parser, filters=False)
    add("--out", required=True, metavar="FILE.csv", help="the ranked crosses; also .tsv or .xlsx")
    add("--abilities", metavar="FILE.csv", help="general and specific combining abilities")
    add("--threads", type=positive, metavar="N", help="default: all allowed")
    add = parser.add_argument_group("which crosses; by default every pair").add_argument
    add("--first", metavar="FILE|A,B", help="parents, to cross with each other or with --second")
    add("--second", metavar="FILE|A,B", help="their partners, such as testers or sires")
    add("--max-inbreeding", type=float, metavar="F", help="leave out crosses above this")
    add("--top", type=positive, metavar="N", help="write only the best N")
    add = parser.add_argument_group("how they are judged").add_argument
    add("--index", metavar="A=2,B=-1", help="the weights of a joint model's traits")
    add("--map", metavar="FILE", help="marker, chromosome and cM (default: the genotypes' places)")
    add("--cm-per-mb", type=float, metavar="R", help="for places in base pairs (default: about 1)")
    add("--progeny", choices=("dh", "f2", "f1"), help="default: dh for inbred parents, else f1")
    add(
        "--selected", type=float, default=0.1, metavar="SHARE", help="for usefulness (default: 0.1)"
    )
    add(
        "--rank-by",
        choices=("usefulness", "performance", "mean"),
        help="default: performance for a model of hybrids, else usefulness",
    )
    add("--lower-is-better", action="store_true", help="rank the lowest first")


def run(args: argparse.Namespace) -> None:
    with importing():
        from threadpoolctl import threadpool_limits

        from ..io.genetic_map import listed_map
        from ..io.output import write_table
        from ..models.crosses import rank_crosses
        from ..models.files import read_model

    lists = [path for path in (args.first, args.second) if path and os.path.isfile(path)]
    results = [(Path(args.out), "crosses")]
    results += [(Path(args.abilities), "combining abilities")] if args.abilities else []
    inputs = [args.model, *data.input_files(args), *lists, *filter(None, [args.map])]
    check_outputs(results, inputs, args.force)
    model = read_model(args.model)
    model.require_markers()
    model.parameters["n_jobs"] = args.threads
    with threadpool_limits(args.threads):
        found = rank_crosses(
            model,
            candidates_for(model, args, parents=True),
            _parents(args.first),
            _parents(args.second),
            index=args.index,
            map=args.map or listed_map(args.genotypes),
            abilities=bool(args.abilities),
            **{name: getattr(args, name) for name in _OPTIONS},
        )
    tables = found if args.abilities else [found]
    for note in tables[0].attrs["notes"]:
        say(note)
    for table, (path, _) in zip(tables, results, strict=True):
        write_table(table, path)
    for caution in model.cautions().values():
        say(f"note: {caution}")
    say(f"wrote {len(tables[0]):,} crosses to " + ", ".join(str(path) for path, _ in results))


def _parents(given: str | None) -> list[str] | None:
    """The identifiers in a file, or between commas."""
    from ..io.lists import read_identifiers

    if given is None:
        return None
    if os.path.isfile(given) or given.lower().endswith((".txt", ".csv", ".tsv", ".xlsx")):
        return read_identifiers(given)
    return listed_names(given)
