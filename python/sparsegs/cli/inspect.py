"""`sparsegs inspect`: a summary of a genotype, relationship or model file."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from .genotypes import add_genotype_arguments, load_genotypes

if TYPE_CHECKING:
    import pandas as pd

    from ..data.genotypes import Genotypes


def add_arguments(parser: ArgumentParser) -> None:
    add_genotype_arguments(parser, others="relationship matrices, or a model")


def run(args: Namespace) -> None:
    from ..data.genotypes import Genotypes
    from ..storage.files import is_model_file

    if all(os.path.isfile(path) and is_model_file(path) for path in args.genotypes):
        from ..models.files import read_model

        print("\n\n".join(read_model(path).summary() for path in args.genotypes))
        return
    data = load_genotypes(args)
    facts = _genotype_facts(data) if isinstance(data, Genotypes) else _matrix_facts(data)
    for name, fact in facts.items():
        print(f"{name:<24}{fact}")


def _genotype_facts(geno: Genotypes) -> dict[str, str]:
    import numpy as np

    from .. import _core
    from ..data.markers import examples, is_allele

    (n, p), markers = geno.shape, geno.marker_map
    sums, calls = geno.totals()
    frequencies = sums[calls > 0] / (geno.ploidy * calls[calls > 0])
    minor = np.minimum(frequencies, 1 - frequencies)
    chromosomes = list(dict.fromkeys(filter(None, markers.column("chromosomes"))))
    facts = {
        "individuals": f"{n:,}: {examples(geno.samples)}",
        "markers": f"{p:,}: {examples(geno.markers)}",
        "chromosomes": f"{len(chromosomes):,}: {examples(chromosomes)}"
        if chromosomes
        else "unknown",
        "marker labels": f"{markers.named().sum():,} names, {markers.placed().sum():,} positions, "
        f"{sum(map(is_allele, markers.column('counted_alleles'))):,} counted alleles",
        "values": "hard calls" if geno.dosages is None else f"dosages from 0 to {geno.ploidy}",
        "missing calls": f"{1 - calls.sum() / (n * p):.2%}; "
        f"{np.sum(calls < 0.9 * n):,} markers have a call rate under 90%",
    }
    if len(minor):
        facts["minor allele frequency"] = (
            f"mean {minor.mean():.4f}; {np.sum(minor < 0.01):,} markers under 0.01, "
            f"{np.sum(minor == 0):,} constant"
        )
        if geno.dosages is None:
            facts["heterozygous calls"] = (
                f"{_core.count_codes(geno.inputs())[:, 2].sum() / calls.sum():.2%}"
            )
    return facts


def _matrix_facts(frame: pd.DataFrame) -> dict[str, str]:
    from ..data.markers import examples
    from ..data.matrices import named_matrices

    facts = {"individuals": f"{len(frame):,}: {examples(frame.index)}"}
    matrices = named_matrices(frame) if frame.columns.nlevels > 1 else {"relationships": frame}
    for name, table in matrices.items():
        matrix = table.reindex(columns=frame.index).to_numpy()
        facts[name] = f"mean {matrix.mean():.4f}, mean diagonal {matrix.diagonal().mean():.4f}"
    return facts
