"""The arguments that name tables of records, and their loading."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import LIST, say
from .genotypes import are_relationships, filtered, load_genotypes, read_as_given

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from ..models.options import Options
    from ..models.traits import Columns, Trait


def add_table_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("table options").add_argument
    add("--id", metavar="COLUMN", help="identifiers (default: IID, id or the first column)")
    add("--missing", metavar="CODE", help="a further code for missing; 'none' keeps -9", **LIST)
    add("--decimal", choices=(".", ","), metavar="MARK", help="where numbers are like 1,234")
    add("--sheet", metavar="NAME", help="the sheet of an .xlsx file")


def add_phenotype_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("phenotypes", metavar="PHENOTYPES", help="CSV, TSV, whitespace-separated text or .xlsx")
    add("--trait", required=True, metavar="A,B", help="columns, by name or number", **LIST)
    add(
        "--covariates",
        metavar="A,B",
        help="fixed effects: numbers as slopes, text as levels",
        **LIST,
    )
    add(
        "--factors",
        metavar="A,B",
        help="fixed effects whose numbers are levels; A:B crosses two",
        **LIST,
    )
    add("--random", metavar="A,B", help="independent random effects, such as litters", **LIST)
    add("--parents", metavar="A,B", help="the records are of crosses of the GENOTYPES", **LIST)
    add("--weights", metavar="COLUMN", help="weights of records, inverse to their error variance")
    add("--joint", action="store_true", help="fit all the traits in one model")
    add("--environment", metavar="COLUMN", help="fit a trait in all these environments jointly")
    add("--pedigree", metavar="FILE", help="id, sire and dam; GENOTYPES may then be left out")
    add("--base", metavar="COLUMN=VALUE", help="the group whose mean breeding value is 0")
    add_table_arguments(parser)


def input_files(args: Namespace) -> list[Path]:
    """The genotype and phenotype files, for `refuse_overwrite`."""
    others = (getattr(args, name, None) for name in ("phenotypes", "variances_from", "pedigree"))
    return [Path(path) for path in (*args.genotypes, *others) if path]


def load_traits(
    args: Namespace, models: Sequence[Options], labels: Sequence[str], pedigree: Any
) -> tuple[Any, list[Trait]]:
    """Reads both files once. Returns everybody's genotypes, and each trait's complete records.

    ``labels`` are further columns, such as folds or groups, that are kept as text.
    """
    from ..models.evaluation import join_traits
    from ..models.traits import Columns

    X = load_genotypes(args)
    columns = Columns(
        args.trait,
        args.covariates,
        args.factors,
        args.random,
        args.weights,
        labels,
        base=args.base,
        order=args.order,
        parents=args.parents,
        joint=args.joint,
        environment=args.environment,
    )
    table = read_table(args, args.phenotypes, X, columns, pedigree)
    if not args.parents and _names_columns(table, X):
        say("the columns are the individuals, so the table is read again with markers in rows")
        X = filtered(args, read_as_given(args, args.markers_in or "rows"))
    return join_traits(table, X, columns, models, args.missing, say)


def _names_columns(records: pd.DataFrame, X: Any) -> bool:
    """Whether the records' identifiers are among the genotypes' columns, and not their rows."""
    if X is None or are_relationships(X):
        return False
    return not records.index.isin(X.samples).any() and bool(records.index.isin(X.markers).any())


def load_covariates(
    args: Namespace, samples: np.ndarray, needed: int, numbers: list[str], factors: list[str]
) -> pd.DataFrame:
    """The table of --covariates, in the order of ``samples``. The first `needed` must be in it."""
    import numpy as np
    import pandas as pd

    from ..data.genotypes import require_distinct
    from ..data.markers import examples
    from ..io.joining import match_records
    from ..models.traits import Columns

    path, candidates = args.covariates, pd.DataFrame(index=samples)
    columns = Columns((), factors=factors, numbers=numbers, parents=args.parents)
    table = read_table(args, path, candidates, columns)
    headings = table.attrs["headings"]
    table = table[[*headings.values()]].set_axis([*headings], axis=1)
    rows, _ = match_records(candidates, table.index)
    table = table[rows >= 0].assign(**{"": rows[rows >= 0]}).drop_duplicates().sort_values("")
    rows = table.pop("").to_numpy()
    require_distinct(samples[rows], f"covariates of {path}, with different values")
    if len(lacking := np.delete(samples[:needed], rows[rows < needed])):
        raise ValueError(f"{path} has no row for {len(lacking):,} candidates: {examples(lacking)}")
    if len(lacking := np.delete(samples, rows)):
        say(f"left out {len(lacking):,} of the pedigree, which {path} lacks: {examples(lacking)}")
    return table.set_axis(samples[rows])


def read_table(
    args: Namespace, path: str, X: Any, columns: Columns, pedigree: Any = None
) -> pd.DataFrame:
    """Reads the `columns` with the table options, and says what was recoded."""
    from ..models.traits import read_records

    options = {name: getattr(args, name) for name in ("id", "missing", "decimal", "sheet")}
    table = read_records(path, X, columns, pedigree, **options)
    for note in table.attrs["notes"]:
        say(note)
    return table
