"""``sparsegs cv``."""

import argparse
import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import fit, options, say
from .genotypes import are_relationships
from .outputs import numbered

_RESULTS = {
    "predictions.csv": "validation predictions",
    "scores.csv": "validation scores",
    "folds.csv": "validation folds",
    "details.csv": "validation scores",
    "report.html": "page",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    results = fit.add_shared_arguments(parser, compare=True)
    meaning = "for the report, the scores and the predictions"
    results.add_argument("--out", dest="folder", required=True, metavar="FOLDER", help=meaning)
    add = parser.add_argument_group("validation options").add_argument
    add("--folds", default="5", metavar="K|COLUMN", help="random or given folds (default: 5)")
    add("--fold-column", metavar="COLUMN", help="given folds, in a column named by its number")
    add("--repeats", type=options.positive, default=1, metavar="N", help="of the random folds")
    add("--groups", metavar="COLUMN", help="hold out whole families, herds or environments")
    add("--time", metavar="COLUMN", help="predict each year or date from the earlier ones")
    add("--sparse-testing", metavar="COLUMN", help="hide each line in some of these environments")
    add(
        "--test",
        choices=("new", "all"),
        help="the individuals that --groups and --time test (default: new, but all in a trial)",
    )
    add("--family", metavar="COLUMN", help="also score within families, and the family mean")
    add("--by", metavar="COLUMN", help="also score each level apart")
    add("--no-refit", action="store_true", help="skip the fit to all records, and what needs it")
    parser.set_defaults(out=None)


def run(args: argparse.Namespace) -> None:
    given = args.fold_column or (None if args.folds.isdecimal() else args.folds)
    roles = {
        name: getattr(args, name) for name in ("groups", "time", "sparse_testing", "family", "by")
    }
    columns = {role: name for role, name in (roles | {"folds": given}).items() if name}
    models, X, traits = fit.load(args, list(dict.fromkeys(columns.values())))

    from ..validation.contestants import Contestants
    from ..validation.running import Run
    from ..validation.tables import studies_of

    contestants = Contestants.of(models, X, are_relationships(X))
    first = next(iter(models.values()))
    design = {"repeats": args.repeats, "test": args.test, "random_state": args.seed}
    count = None if given else int(args.folds)
    studies = studies_of(traits, X, contestants, columns, folds=count, **design)
    folder = Path(args.folder)
    folder.mkdir(parents=True, exist_ok=True)
    own = [(folder / name, kind) for name, kind in _RESULTS.items()]
    paths = fit.result_paths(args, first, X, traits, own)
    if paths and args.no_refit:
        raise ValueError(f"--{min(paths).replace('_', '-')} needs the fit that --no-refit skips")

    with options.computing(args):
        folds = Run.fit(contestants, X, studies, folder / "unfinished")
        fits = {} if args.no_refit else dict(fit.fit_traits(args, first, X, traits))
        fitted = [fits[number] for number in sorted(fits)]
        validations = folds.validations(not args.no_refit, fitted)
    for validation in validations:
        for note in validation.notes:
            say(f"note: {validation.trait}: {note}")
        print(validation.summary(), flush=True)
    with _alone_in(folder):
        _write(folder, validations, fitted, X)
    for number, model in enumerate(fitted):
        fit.write_results(args, model, X, {kind: paths[kind][number] for kind in paths})
    if folds.checkpoints:
        folds.checkpoints.remove()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two runs that end together write in turn, wherever the file system can lock a folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _write(folder: Path, validations: list[Any], fitted: list[Any], X: Any) -> None:
    import pandas as pd

    from ..io.output import write_table
    from ..plots.report import write_report

    _keep_other_traits(folder, {validation.trait for validation in validations})
    written = []
    for name, table_of in {
        "predictions.csv": _predictions,
        "scores.csv": lambda validation: validation.scores.reset_index(),
        "folds.csv": lambda validation: validation.fold_scores,
        "details.csv": lambda validation: validation.details,
    }.items():
        tables = {v.trait: t for v in validations if len(t := table_of(v))}
        if not tables:
            (folder / name).unlink(missing_ok=True)  # it would pass for this run's
            continue
        table = pd.concat(tables, names=["trait", None]).droplevel(1)
        if "scored" in table:
            table["scored"] = table["scored"].ne(False)
        write_table(table, folder / name)
        written.append(name)
    write_report(folder / "report.html", validations, fitted, X)
    say(f"wrote {', '.join(written)} and the report {folder / 'report.html'}")


def _keep_other_traits(folder: Path, traits: set[str]) -> None:
    """Moves the results in the folder aside if they have a trait that this run lacks."""
    import pandas as pd

    from ..io.output import unescaped
    from ..io.results import is_result

    if not is_result(folder / "scores.csv", _RESULTS["scores.csv"]):
        return
    table = pd.read_csv(folder / "scores.csv", dtype=str, keep_default_na=False)
    earlier = list(dict.fromkeys(unescaped(table["trait"].tolist())))
    if set(earlier) <= traits:
        return
    label = re.sub(r"[^\w.-]", "_", "-".join(earlier))[:50]
    aside = next(path for path in numbered(folder / f"earlier-{label}") if not path.exists())
    aside.mkdir()
    for name in _RESULTS:
        with suppress(FileNotFoundError):
            (folder / name).rename(aside / name)
    say(f"moved the earlier results, of {', '.join(earlier)}, to {aside}")


def _predictions(validation: Any) -> Any:
    """The first model's column is named `prediction`, and GBLUP's `gblup`."""
    table = validation.predictions.copy()
    table.insert(table.columns.get_loc("GBLUP") + 1, "gblup", table["GBLUP"])
    table = table.rename(columns={validation.models[0]: "prediction"})
    return table.drop(columns="GBLUP", errors="ignore")
