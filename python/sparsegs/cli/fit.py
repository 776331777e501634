"""``sparsegs fit``. Its inputs, models and results are those of ``cv`` too."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from . import data, genotypes, options, say
from .outputs import check_outputs, for_each_trait

_CRITERIA = {"aic": "aic", "bic": "bic", "validation": "validation_error"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    results = add_shared_arguments(parser)
    results.add_argument("--out", required=True, metavar="MODEL", help="the fitted model")


def add_shared_arguments(parser: argparse.ArgumentParser, compare: bool = False) -> Any:
    """The arguments of `fit` and of `cv`. Returns the group of those that name results."""
    genotypes.add_genotype_arguments(parser, optional=True, others="relationship matrices")
    data.add_phenotype_arguments(parser)
    results = parser.add_argument_group("results; several traits put their names in these")
    add = results.add_argument
    add("--share", metavar="MODEL", help="an additive model that holds no training individual")
    add("--effects", metavar="FILE.csv", help="marker effects, with their counted alleles")
    add("--windows", metavar="FILE.csv", help="where the genetic variance lies (--model mixed)")
    add("--fixed-effects", metavar="FILE.csv", help="fixed effects, with counts and errors")
    add("--components", metavar="FILE.csv", help="the variances, with their errors and shares")
    add("--values", metavar="FILE.csv", help="predict's columns for every known individual")
    add("--abilities", metavar="FILE.csv", help="combining abilities (with --parents)")
    add("--report", metavar="FILE.html", help="the summary with pictures")
    parser.add_argument("--search", choices=_CRITERIA, help="choose a network's layers by this")
    options.add_model_arguments(parser, compare)
    return results


def run(args: argparse.Namespace) -> None:
    if len(set(args.model or ())) > 1 or len(set(args.hidden or ())) > 1:
        raise ValueError("fit takes one --model and one --hidden; sparsegs cv compares several")
    models, X, traits = load(args)
    (template,) = models.values()
    paths = result_paths(args, template, X, traits)
    with options.computing(args):
        for number, model in fit_traits(args, template, X, traits):
            print(f"{model.trait_}: {model.summary()}", flush=True)
            write_results(args, model, X, {kind: paths[kind][number] for kind in paths})


def load(
    args: argparse.Namespace, labels: Sequence[str] = ()
) -> tuple[dict[str, Any], Any, list[Any]]:
    """The options of each model by name, everybody's genotypes, and the traits.

    `labels` are further columns of the records, which each trait keeps as text.
    """
    models = options.build_models(args)
    if args.search and (args.hidden or not set(args.model or ["mixed"]) <= {"sparse", "extended"}):
        raise ValueError("--search needs --model sparse or extended, and chooses --hidden itself")
    pedigree = genotypes.load_pedigree(args)
    if pedigree:
        for model in models.values():
            model.pedigree = pedigree
    X, traits = data.load_traits(args, [*models.values()], labels, pedigree)
    if genotypes.are_relationships(X):
        from ..models.catalogue import for_relationships

        models = {name: for_relationships(model) for name, model in models.items()}
    if args.search:
        from ..selection.architecture import Searching

        models = {name: Searching(model, _CRITERIA[args.search]) for name, model in models.items()}
    return models, X, traits


def result_paths(
    args: argparse.Namespace,
    template: Any,
    X: Any,
    traits: Sequence[Any],
    others: Sequence[tuple[Path, str]] = (),
) -> dict[str, list[Path]]:
    """Each result that was asked for, with its path for each trait. Checks the `others` too."""
    from ..models.results import RESULTS, check_results

    names = [trait.name for trait in traits]
    asked = {kind: path for kind in (*RESULTS, "report") if (path := getattr(args, kind))}
    paths = {kind: for_each_trait(path, names) for kind, path in asked.items()}
    check_results(paths, template, X)
    if args.windows and (args.joint or args.environment):
        raise ValueError("--windows needs a fit of one trait, without --joint or --environment")
    results = [(path, RESULTS.get(kind, "page")) for kind in paths for path in paths[kind]]
    check_outputs([*results, *others], data.input_files(args), args.force)
    return paths


def fit_traits(
    args: argparse.Namespace, template: Any, X: Any, traits: Sequence[Any]
) -> Iterator[tuple[int, Any]]:
    """Yield the index and the fitted model of each trait, as it finishes."""
    from ..models import evaluation

    # In a search the architectures are the tasks, and not the traits.
    for number, model, notes in evaluation.fit_traits(template, X, traits, here=bool(args.search)):
        if model.search_trace_ is not None:
            say(model.search_trace_.to_string(index=False, float_format="{:.4g}".format))
        for note in dict.fromkeys([*notes, *model.cautions().values()]):
            say(f"note: {model.trait_}: {note}")
        yield number, model


def write_results(args: argparse.Namespace, model: Any, X: Any, paths: dict[str, Path]) -> None:
    """Writes each kind of result of one fitted model."""
    from ..models.results import write_result

    if genotypes.are_relationships(X):
        model.relationship_files_ = [Path(path).name for path in args.genotypes]
    for kind, path in paths.items():
        if kind == "report":
            from ..plots.report import write_report

            write_report(path, models=[model], genotypes=X)
        else:
            write_result(kind, model, X, path)
    if paths:
        say("wrote " + ", ".join(map(str, paths.values())))
