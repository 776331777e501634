"""``sparsegs cv``."""

import argparse
from pathlib import Path
from typing import Any

from . import data, genotypes, importing, options, say
from .fit import fit_traits
from .outputs import check_outputs

_RESULTS = {
    "predictions.csv": "validation predictions",
    "scores.csv": "validation scores",
    "folds.csv": "validation folds",
    "report.html": "page",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    genotypes.add_genotype_arguments(parser)
    data.add_phenotype_arguments(parser)
    parser.add_argument("--out", required=True, metavar="FOLDER", help=f"for {', '.join(_RESULTS)}")
    add = parser.add_argument_group("validation options").add_argument
    add("--folds", default="5", metavar="K|COLUMN", help="random or given folds (default: 5)")
    add("--fold-column", metavar="COLUMN", help="given folds, in a column named by its number")
    add("--repeats", type=options.positive, default=1, metavar="N", help="of the random folds")
    add("--groups", metavar="COLUMN", help="keep each family or herd in one fold")
    add("--time", metavar="COLUMN", help="predict each year or date from the earlier ones")
    add("--no-refit", action="store_true", help="skip the fit on all records that the report draws")
    options.add_model_arguments(parser, compare=True)
    parser.set_defaults(search=None)


def run(args: argparse.Namespace) -> None:
    with importing():
        from ..models.estimators import as_estimator
        from ..validation.checkpoints import Checkpoints
        from ..validation.cross_validation import contestants
        from ..validation.folds import run_studies

    models = options.build_models(args)
    given = args.fold_column or (None if args.folds.isdecimal() else args.folds)
    columns = {"folds": given, "groups": args.groups, "time": args.time}
    source, traits = data.load_traits(
        args, False, [column for column in columns.values() if column]
    )
    models = {name: options.adapted(model, source) for name, model in models.items()}
    X, starts = contestants({name: as_estimator(model) for name, model in models.items()}, source)
    studies = [_study(trait, X, columns, args) for trait in traits]
    folder = Path(args.out)
    folder.mkdir(parents=True, exist_ok=True)
    results = [(folder / name, kind) for name, kind in _RESULTS.items()]
    check_outputs(results, data.input_files(args), args.force)

    with options.computing(args):
        validations = run_studies(starts, X, studies, folder / "unfinished")
        _write_tables(validations, folder)
        for validation in validations:
            for note in validation.notes:
                say(f"note: {validation.trait}: {note}")
            print(validation.summary(), flush=True)
        first = next(iter(models.values()))
        fitted = {} if args.no_refit else dict(fit_traits(args, first, source, traits))

    from ..plots.report import write_report

    write_report(folder / "report.html", validations, [fitted[k] for k in sorted(fitted)])
    Checkpoints(folder / "unfinished").remove()
    say(f"wrote {', '.join([*_RESULTS][:-1])} and the report {folder / 'report.html'}")


def _study(trait: Any, X: Any, columns: dict[str, str | None], args: argparse.Namespace) -> Any:
    from ..validation.folds import Study, fold_groups
    from ..validation.schemes import make_scheme

    labels: dict[str, Any] = {role: trait.labels[name] for role, name in columns.items() if name}
    if "folds" not in labels:
        labels["folds"] = int(args.folds)
    individuals = fold_groups(X, trait.observations)
    scheme = make_scheme(individuals, repeats=args.repeats, random_state=args.seed, **labels)
    return Study(trait.name, trait.observations, scheme)


def _write_tables(validations: list[Any], folder: Path) -> None:
    import pandas as pd

    from ..io.output import write_table

    for name, table_of in {
        "predictions.csv": _predictions,
        "scores.csv": lambda validation: validation.scores.reset_index(),
        "folds.csv": lambda validation: validation.fold_scores,
    }.items():
        table = pd.concat({v.trait: table_of(v) for v in validations}, names=["trait", None])
        write_table(table.droplevel(1), folder / name)


def _predictions(validation: Any) -> Any:
    """The first model's column is named `prediction`, and GBLUP's `gblup`."""
    table = validation.predictions.assign(gblup=validation.predictions["GBLUP"])
    table = table.rename(columns={validation.models[0]: "prediction"})
    return table.drop(columns="GBLUP", errors="ignore")
