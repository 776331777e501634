"""``sparsegs predict``."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from . import data, genotypes, hybrids, importing, say
from .options import positive
from .outputs import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file written by sparsegs fit")
    genotypes.add_genotype_arguments(
        parser, filters=False, optional=True, others="relationship matrices"
    )
    add("--out", required=True, metavar="FILE.csv", help="the predictions; also .tsv or .xlsx")
    add("--pedigree", metavar="FILE", help="new animals' parents; GENOTYPES may then be left out")
    add("--covariates", metavar="FILE", help="add the candidates' own fixed effects to prediction")
    add("--index", metavar="A=2,B=-1", help="rank by this sum of a joint model's breeding values")
    add("--rank-by", metavar="COLUMN", help="rank by this column, such as prediction")
    add("--lower-is-better", action="store_true", help="rank the lowest value first")
    add("--sort", action="store_true", help="order the rows by rank, not as in the genotypes")
    add("--no-reliability", action="store_true", help="save the time that reliabilities take")
    add("--no-impute", action="store_true", help="let missing calls stand at the training mean")
    add("--threads", type=positive, metavar="N", help="default: all allowed")
    hybrids.add_arguments(parser)
    data.add_table_arguments(parser)


def run(args: argparse.Namespace) -> None:
    with importing():
        from threadpoolctl import threadpool_limits

        from ..io.output import write_table
        from ..models.files import read_model
        from ..models.hybrids import predict_hybrids

    inputs = [args.model, *data.input_files(args), *filter(None, [args.covariates, args.crosses])]
    check_outputs([(Path(args.out), "predictions")], inputs, args.force)
    model = read_model(args.model)
    model.parameters["n_jobs"] = args.threads  # the model may come from another machine
    if args.no_impute:
        model.linkage = None
    with threadpool_limits(args.threads):
        if args.pedigree and not hasattr(model, "pedigree_"):
            raise ValueError(f"--pedigree was given, but {args.model} holds no pedigree")
        pedigree = genotypes.load_pedigree(args)
        new = _new_animals(model, pedigree) if pedigree else ()
        named = pedigree and not args.genotypes
        X = pedigree.names if named else candidates_for(model, args, bool(args.parents))
        if hasattr(model, "pedigree_") and not named:
            _count_strangers(model, X, new)
        crosses = hybrids.listed_crosses(args)
        covariates = _covariates(model, X if crosses is None else crosses, new, args)
        if named and covariates is not None:
            X = covariates.index.to_numpy()
        values = partial(model.values, X)
        if crosses is not None:
            pairs = crosses["first"], crosses["second"]
            values = partial(predict_hybrids, model, X, *pairs, names=crosses.index)
        table = values(
            covariates,
            reliability=not args.no_reliability,
            lower_is_better=args.lower_is_better,
            pedigree=pedigree,
            index=args.index,
            rank_by=args.rank_by,
        )
    if args.sort and "rank" not in table:
        raise ValueError("each trait has its own ranks: give --index or --rank-by with --sort")
    write_table(table.sort_values("rank", kind="stable") if args.sort else table, args.out)
    for caution in model.cautions().values():
        say(f"note: {caution}")
    say(f"wrote {len(table):,} predictions to {args.out}")


def candidates_for(model: Any, args: argparse.Namespace, parents: bool) -> Any:
    """The genotypes or relationships of the arguments, ready for the model; maybe as `parents`."""
    from ..data.genotypes import Genotypes
    from ..models.hybrids import for_parents

    if args.genotypes and hasattr(model, "pedigree_") and not model.n_features_in_:
        raise ValueError(f"{args.model} is of a pedigree alone: give --pedigree, and no genotypes")
    ploidy = model.ploidy_
    if ploidy not in (None, 2):
        args.ploidy = args.ploidy or ploidy
    related = model.takes_matrices or model.on_relationships_
    files, given = model.relationship_files_, [Path(p).name for p in args.genotypes]
    if files and (len(given) != len(files) or (given != files and sorted(given) == sorted(files))):
        raise ValueError(
            f"{args.model} was fitted on the relationships {', '.join(files)}: "
            "give a matrix of each kind, in that order"
        )
    try:
        X = genotypes.load_genotypes(args, model.marker_map_, related or None)
    except ValueError as error:
        if not related:
            raise
        hint = f"{args.model} was fitted on relationships, and needs them to predict"
        raise ValueError(f"{error}\n{hint}") from error
    if not isinstance(X, Genotypes):
        if ploidy:
            raise ValueError(f"{args.model} was fitted on genotypes, but relationships were given")
        return X
    done = (for_parents(model, X) if parents else model).complete(X)
    say(done.report)
    if done.lost is not None and done.helped is not None and done.helped.any():
        say(
            f"imputed the missing calls of {done.helped.sum():,} individuals from linkage; that "
            f"leaves {done.lost[done.helped].mean():.1%} of their values' variance unknown"
        )
    return done


def _new_animals(model: Any, pedigree: Any) -> Any:
    """The names in the `pedigree` that the model lacks."""
    new = pedigree.names[model.pedigree_.find(pedigree.names) < 0]
    say(f"{len(new):,} new individuals; the others keep their parents from the fit")
    return new


def _count_strangers(model: Any, X: Any, new: Any) -> None:
    """Notes the genotyped candidates that neither the model's pedigree has, nor the `new` rows."""
    import pandas as pd

    from ..data.markers import examples

    names = X.samples[model.pedigree_.find(X.samples) < 0]
    if len(names := names[~pd.Index(names).isin(new)]):
        say(
            f"{len(names):,} candidates are in no pedigree, so only their markers count, and their "
            f"inbreeding is given as 0: {examples(names)}"
        )


def _covariates(model: Any, X: Any, new: Any, args: argparse.Namespace) -> Any:
    """The candidates' covariates. The genotyped need a row, and `new` animals may have one."""
    import numpy as np
    import pandas as pd

    from ..data.arrays import sample_names

    covariates = model.fixed.covariates
    if args.covariates and not covariates:
        raise ValueError(f"--covariates was given, but {args.model} was fitted without any")
    if not args.covariates:
        if covariates:
            say("no --covariates: predictions are for the training mean of the fixed effects")
        return None
    numbers = [c.name for c in covariates if c.levels is None]
    factors = [c.name for c in covariates if c.levels is not None]
    if not args.genotypes:
        return data.load_covariates(args, X, 0, numbers, factors)
    samples = np.asarray(sample_names(X), object)
    everybody = np.concatenate([samples, np.asarray(new, object)[~pd.Index(new).isin(samples)]])
    return data.load_covariates(args, everybody, len(samples), numbers, factors)
