"""Records and candidates that are crosses of genotyped parents, and combining abilities."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Candidates, Floats, Indices
from ..data.genotypes import Genotypes, as_genotypes
from ..data.hybrids import Hybrids, cross_names
from ..data.imputation import has_gaps
from ..data.imputation import impute as imputed
from ..data.linkage import Panel
from ..data.markers import examples, text_array
from ..data.matings import Matings
from ..data.pedigree import as_names
from ..io.frames import with_named_rows
from ..io.joining import match_records
from ..runtime.resources import threads
from .joint_model import JointModel
from .model import Model
from .performance import as_inputs, expected_performance, lowest_code_of
from .ranks import ranks_of

_MOST_PAIRS = 25_000_000  # beyond that, a fit does not spend the time on combining abilities


def hybrids(
    genotypes: Any, first: Any, second: Any, names: Any = None, *, impute: bool = True
) -> Hybrids:
    """The genotypes of the crosses ``first[i] x second[i]``, each the mean of its two parents'.

    Args:
        genotypes: The parents', as `Genotypes` or a labelled frame.
        first, second: Identifiers of parents.
        names: The crosses' names; by default as in "B73 x Mo17".
        impute: Whether missing calls are imputed from the linkage among all the `genotypes`, or
            stand at the parents' mean.
    """
    parents = as_genotypes(with_named_rows(genotypes))
    rows = _pairs_of(parents, first, second)
    used, places = np.unique(rows, return_inverse=True)
    if impute and has_gaps(parents[used]):
        parents = imputed(parents, Panel.of(parents), threads(None), rows=used).genotypes
    names = cross_names(*parents.samples[rows]) if names is None else names
    parents = parents[used]
    ours, theirs = places.reshape(rows.shape)
    return Hybrids.of(parents, ours, theirs, names, parents.means())


def by_cross(table: pd.DataFrame, parents: Sequence[str], named: bool) -> pd.DataFrame:
    """The records that have both `parents`, indexed by cross. If `named`, they already are."""
    columns = _parent_columns(table, parents)
    complete = columns.notna().all(axis=1).to_numpy()
    if not complete.any():
        raise ValueError(f"no row names both parents, in {' and '.join(parents)}")
    crosses = table[complete]
    if not named:
        names = cross_names(*(column for _, column in columns[complete].items()))
        crosses = crosses.set_axis(pd.Index(names, name="id"))
    if not complete.all():
        note = f"{np.sum(~complete):,} rows that lack a parent are left out"
        crosses.attrs = table.attrs | {"notes": [*table.attrs.get("notes", ()), note]}
    return crosses


def parent_pairs(table: pd.DataFrame, parents: Sequence[str]) -> pd.DataFrame:
    """The columns first and second, with a row for each cross of a table from `by_cross`."""
    first, second = (text_array(column) for _, column in _parent_columns(table, parents).items())
    pairs = pd.DataFrame({"first": first, "second": second}, table.index)
    pairs = pairs[~pairs.reset_index(names="cross").duplicated().to_numpy()]
    if pairs.index.has_duplicates:
        name = pairs.index[pairs.index.duplicated()][0]
        raise ValueError(f"the cross {name!r} is listed with different parents")
    return pairs


def recorded_crosses(
    table: pd.DataFrame,
    X: Any,
    parents: Sequence[str],
    pedigree: Any,
    log: Callable[[str], None],
    impute: bool,
) -> Hybrids:
    """The genotypes of the crosses in a table from `by_cross` whose parents are both in X."""
    if not isinstance(X, Genotypes):
        raise ValueError("--parents needs the parents' genotypes, not relationships")
    if pedigree is not None:
        raise ValueError("--parents and --pedigree exclude each other")
    pairs = parent_pairs(table, parents)
    labels = pairs.to_numpy().ravel()
    found = _find(X, labels) >= 0
    typed, unknown = pairs[found.reshape(-1, 2).all(axis=1)], pd.unique(labels[~found])
    if typed.empty:
        raise ValueError(_lacking(X, unknown))
    if len(unknown):
        log(f"{len(unknown):,} parents have no genotypes: {examples(unknown)}")
    built = hybrids(X, typed["first"], typed["second"], typed.index, impute=impute)
    log(f"crosses: {len(built):,} built from the genotypes of {len(built.parents):,} parents")
    return built


def _parent_columns(table: pd.DataFrame, parents: Sequence[str]) -> pd.DataFrame:
    headings = [table.attrs.get("headings", {}).get(name, name) for name in parents]
    if len(headings) != 2 or headings[0] == headings[1]:
        raise ValueError(f"--parents takes two columns, got {', '.join(parents)}")
    if absent := [name for name in headings if name not in table]:
        raise ValueError(f"the records have no column {absent[0]!r}")
    return table[headings]


def _find(parents: Genotypes, labels: np.ndarray) -> Indices:
    """Each label's row, or -1. A label that is sure to match keeps the join from failing."""
    return match_records(parents, np.append(labels, parents.samples[:1]))[0][:-1]


def _lacking(parents: Genotypes, unknown: np.ndarray) -> str:
    return (
        f"{len(unknown):,} parents have no genotypes: {examples(unknown)}; the genotypes have "
        + examples(parents.samples)
    )


def rows_of(parents: Genotypes, names: Any) -> Indices:
    """The rows of the parents with these identifiers, who must all be there."""
    labels = as_names([names] if np.isscalar(names) else list(names))
    if not len(labels):
        raise ValueError("the list of parents is empty")
    if ((rows := _find(parents, labels)) < 0).any():
        raise ValueError(_lacking(parents, pd.unique(labels[rows < 0])))
    return rows


def _pairs_of(parents: Genotypes, first: Any, second: Any) -> Indices:
    """The rows (2, n) of each cross's parents."""
    rows = rows_of(parents, first), rows_of(parents, second)
    if len(rows[0]) != len(rows[1]):
        raise ValueError(f"got {len(rows[0]):,} first parents, but {len(rows[1]):,} second ones")
    return np.array(rows)


def for_parents(model: Model, genotypes: Any) -> Model:
    """The model with the linkage that best fills these parents' gaps.

    That among hybrids lacks all that sets heterotic groups apart, so the parents' own replaces it.
    """
    if model.of_crosses_ and model.linkage is not None and not isinstance(genotypes, Candidates):
        parents, report = model.align(with_named_rows(genotypes))
        if report is not None and not report.absent and has_gaps(parents):
            return replace(model, linkage=Panel.of(parents) or model.linkage)
    return model


def prepared_parents(model: Model, genotypes: Any) -> Candidates:
    """The parents as `Genotypes` with the model's markers, imputed where the model can do that."""
    model.require_markers()
    done = for_parents(model, genotypes).candidates(genotypes)
    named = done.samples is None or np.array_equal(done.samples, getattr(done.X, "samples", ()))
    if isinstance(done.X, Genotypes) and named:
        return done
    counts = np.asarray(done.X, np.float32) - lowest_code_of(model)
    parents = Genotypes(counts, done.samples, model.marker_map_, ploidy=model.ploidy_ or 2)
    return replace(done, X=parents)


def matings_of(model: Model, parents: Genotypes, first: Indices, second: Indices) -> Matings:
    """The crosses of these rows with those, holding the genotypes of no other parent."""
    used = np.union1d(first, second)
    means = model.marker_means_ - lowest_code_of(model)
    return Matings(parents[used], means, used.searchsorted(first), used.searchsorted(second))


def predict_hybrids(
    model: Any,
    genotypes: Any,
    first: Any,
    second: Any,
    covariates: Any = None,
    *,
    names: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """The table of ``sparsegs predict`` for the crosses ``first[i] x second[i]``.

    Args:
        model: A fitted model or estimator.
        genotypes, first, second, names: As for `hybrids`.
        covariates, options: As for the model's `values`.
    """
    model = getattr(model, "model_", model)
    if hasattr(model, "pedigree_"):
        raise ValueError("a model with a pedigree predicts matings with sparsegs crosses")
    done = prepared_parents(model, genotypes)
    rows = _pairs_of(done.X, first, second)
    sides = [np.unique(side, return_inverse=True) for side in rows]
    matings = matings_of(model, done.X, sides[0][0], sides[1][0])
    names = cross_names(*done.X.samples[rows]) if names is None else names
    places = matings.first[sides[0][1]], matings.second[sides[1][1]]
    X = Hybrids.of(matings.genotypes, *places, names, matings.means)
    rates, lost = (v if v is None else v[rows].mean(axis=0) for v in (done.call_rates, done.lost))
    helped = None if done.helped is None else done.helped[rows[0]] | done.helped[rows[1]]
    candidates = Candidates(as_inputs(model, X), X.samples, None, rates, lost, helped)
    table = model.values(candidates, covariates, **options)
    if not model.of_crosses_ and matings.heterozygosity() > 0:
        for column, gaps in _family_gaps(model, matings, table.columns).items():
            table[column] += gaps[sides[0][1], sides[1][1]]
            if column == options.get("rank_by"):
                merit = table[column].where(table["rank"].notna())
                table["rank"] = ranks_of(merit, bool(options.get("lower_is_better")))
    table.insert(1, "parent", done.X.samples[rows[0]])
    table.insert(2, "other_parent", done.X.samples[rows[1]])
    return table


def _family_gaps(model: Model, matings: Matings, columns: pd.Index) -> dict[str, Floats]:
    """For each column of predictions, the families' means less the values of their mean genotypes.

    No offspring has the mean genotype, which matters to the parts that are not linear.
    """
    count, as_crosses = threads(model.parameters.get("n_jobs")), replace(model, of_crosses_=True)
    indices = {f"prediction_{name}": {name: 1} for name in getattr(model, "traits_", ())}
    return {
        column: expected_performance(model, matings, count, indices.get(column))
        - expected_performance(as_crosses, matings, count, indices.get(column))
        for column in columns.intersection(["prediction", *indices])
    }


def describe_crosses(model: Model, X: Hybrids, rows: Indices) -> None:
    """Marks a model as one of crosses, and gives it the abilities of the recorded `rows` of X."""
    model.of_crosses_ = True
    rows = np.unique(rows[rows >= 0])
    first, second = np.unique(X.first[rows]), np.unique(X.second[rows])
    if len(np.intersect1d(first, second)) > min(len(first), len(second)) / 2:  # a diallel
        first = second = np.union1d(first, second)
    if len(first) * len(second) > _MOST_PAIRS:
        return
    matings = Matings(X.parents, X.parents.means(), first, second)
    tested = np.zeros((len(first), len(second)), bool)
    tested[first.searchsorted(X.first[rows]), second.searchsorted(X.second[rows])] = True

    def abilities(index: Any) -> pd.DataFrame:
        count = threads(model.parameters.get("n_jobs"))
        return combining_abilities(
            matings, expected_performance(model, matings, count, index), tested
        )

    if isinstance(model, JointModel) and not model.environments_:
        tables = {name: abilities({name: 1}) for name in model.traits_}
        model.abilities_ = (
            pd.concat(tables, names=["trait", None]).reset_index(0).reset_index(drop=True)
        )
    else:
        model.abilities_ = abilities(None)
    if "dominance" in str(model.parameters.get("kernels")) or model.kind == "ExtendedSparseNet":
        _warn_of_shared_heterozygosity(matings)


def combining_abilities(matings: Matings, performance: Floats, listed: np.ndarray) -> pd.DataFrame:
    """A row for each parent, with its general ability; then the `listed` crosses' specific ones.

    They are the least-squares split ``mean + general + other general + specific`` of the
    `performance` (r, c) of all crosses: a factorial, or one list's diallel without selfings.
    """
    first, second, names = matings.first, matings.second, matings.genotypes.samples
    if np.array_equal(first, second):
        count, crossed = len(first), ~np.eye(len(first), dtype=bool)
        deviations = performance - performance[crossed | (count == 1)].mean()
        ours = theirs = (deviations * crossed).sum(axis=1) / max(count - 2, 1)
        parents, general = first, ours
        crosses = (listed | listed.T).sum(axis=1)
    else:
        deviations = performance - performance.mean()
        ours, theirs = deviations.mean(axis=1), deviations.mean(axis=0)
        parents, general = np.r_[first, second], np.r_[ours, theirs]
        crosses = np.r_[listed.sum(axis=1), listed.sum(axis=0)]
    groups = np.where(np.arange(len(parents)) < len(first), 1, 2)
    i, j = np.nonzero(listed)
    of_parents = {"parent": names[parents], "group": groups, "crosses": crosses, "value": general}
    of_crosses = {
        "parent": names[first[i]],
        "other_parent": names[second[j]],
        "value": deviations[i, j] - ours[i] - theirs[j],
    }
    parts = [
        pd.DataFrame(of_parents).sort_values(["group", "value"], ascending=[True, False]),
        pd.DataFrame(of_crosses).sort_values("value", ascending=False),
    ]
    table = pd.concat(parts, keys=["general", "specific"], names=["ability", None]).reset_index(0)
    columns = ["ability", "parent", "other_parent", "group", "crosses", "value"]
    return table[columns].astype({"group": "Int64", "crosses": "Int64"}).reset_index(drop=True)


def _warn_of_shared_heterozygosity(matings: Matings) -> None:
    if matings.heterozygosity() > 0.5:
        warnings.warn(
            "the parents are not inbred: where both are heterozygous, the model counts their "
            "cross as heterozygous, though only half of the offspring are",
            stacklevel=2,
        )
