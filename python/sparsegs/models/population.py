"""What a fit with a pedigree knows before it looks at the records' values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.alignment import marker_map_of
from ..data.arrays import Indices, is_relationship_frame, sample_names, take_rows
from ..data.genotypes import Genotypes
from ..data.identity import RecordIdentity
from ..data.lineage import Lineage
from ..data.parentage import checked_parents
from ..data.pedigree import Pedigree
from ..data.training import Observations, TrainingSet, gather
from ..mixed.background import ADDITIVE
from ..mixed.kernels import MarkerKernels, resolve
from ..mixed.relatives.fitting import WorkingRecords, single_step_kinship
from ..mixed.relatives.kinship import Kinship
from ..runtime.parameters import flag
from ..runtime.progress import stage
from ..runtime.resources import threads
from .missing import with_imputed_calls

# Working records get a slope on their `own` share if so many differ in it by so much.
_LEAST_FOR_SLOPE, _LEAST_SPREAD = 50, 0.02
_AS_THEY_ARE: dict[str, Any] = {"relationships": False, "keep_copies": True, "keep_outliers": True}


@dataclass(frozen=True)
class Population:
    """Everybody in the pedigree, the genotypes or the records.

    Attributes:
        genotyped: A row for each genotyped individual, with its calls imputed, and no values.
        kernels: Their additive kernel, which keeps G once it is formed.
        linkage: What their calls were imputed from.
        excluded: The parents that the genotypes rule out; see `checked_parents`.
    """

    lineage: Lineage
    kinship: Kinship
    genotyped: TrainingSet | None = None
    kernels: MarkerKernels | None = None
    linkage: Any = None
    excluded: pd.DataFrame | None = None

    @classmethod
    def of(cls, options: Any, X: Any, observations: Observations) -> Self:
        """The population of a model whose `options` have a pedigree. X may be None."""
        pedigree, count = options.pedigree, threads(options.n_jobs)
        if not isinstance(pedigree, Pedigree):
            raise ValueError(f"pedigree must come from sg.read_pedigree, got {pedigree!r:.60}")
        if options.takes_matrices() or is_relationship_frame(X):
            raise ValueError("a pedigree goes with genotypes, not with relationship matrices")
        if observations.names is None:
            raise ValueError(
                "with a pedigree, the individuals need identifiers: give "
                "sg.Genotypes(array, samples=...), or a frame that they index"
            )
        if X is None:
            nobody = np.empty(0, int)
            lineage = Lineage.of(pedigree, observations.names, nobody.astype(object), nobody)
            return cls(lineage, Kinship(lineage.pedigree))

        X, excluded, linkage = _once_each(X), None, None
        assert X.samples is not None
        if len(X) < 2:
            raise ValueError("single-step needs two genotyped individuals: fit the pedigree alone")
        if X.ploidy != pedigree.ploidy and not X.ploidy % 2:
            pedigree = replace(pedigree, ploidy=X.ploidy)
        if not flag(options.keep_parents, "keep_parents"):
            with stage("parentage"):
                pedigree, excluded = checked_parents(pedigree, X, count)
        rows = Observations(np.arange(len(X)), X.samples.astype(object), np.zeros(len(X)))
        genotyped = gather(X, rows, threads=count, **_AS_THEY_ARE)
        if flag(options.impute, "impute"):
            genotyped, linkage = with_imputed_calls(genotyped, marker_map_of(X), True, count)
        identity = genotyped.identity
        lineage = Lineage.of(pedigree, observations.names, X.samples, identity.levels)
        assert identity.calls is not None
        kernels = MarkerKernels(identity.calls, resolve(ADDITIVE), count)
        kinship = single_step_kinship(lineage.genetic, lineage.places, kernels)
        if options.kind != "GBLUP":  # which is the customary single-step, for comparisons
            kinship = kinship.centred_on_founders()
        return cls(lineage, kinship, genotyped, kernels, linkage, excluded)

    def training(self, options: Any, observations: Observations) -> TrainingSet:
        """The records. Their identity's `rows` are their genetic levels' places in the pedigree."""

        def identify(kept: Observations) -> RecordIdentity:
            assert kept.names is not None
            places, levels = np.unique(self.lineage.find(kept.names), return_inverse=True)
            return RecordIdentity(levels, levels, places, genotypes=None)

        return gather(
            None,
            observations,
            relationships=False,
            keep_copies=False,
            keep_outliers=options.keeps_outliers(),
            threads=threads(options.n_jobs),
            identify=identify,
        )

    def described(self, options: Any, training: TrainingSet) -> dict[str, Any]:
        """The fields that every model with a pedigree has, for the records of its `training`."""
        typed = self.kinship.genotyped[training.identity.rows][training.records.individuals]
        return {
            "kind": options.kind,
            "parameters": options.parameters() | {"pedigree": None},
            "n_ungenotyped_": int(np.sum(~typed)),
            "n_founders_added_": len(self.lineage.added),
            "excluded_parents_": self.excluded,
        }

    def working_set(self, levels: Indices, working: WorkingRecords) -> TrainingSet:
        """A training set of the `working` records of these `levels` of the genotypes."""
        assert self.genotyped is not None
        whole = self.genotyped
        rows, own = whole.identity.rows[levels], None
        if len(levels) >= _LEAST_FOR_SLOPE and working.own[levels].std() > _LEAST_SPREAD:
            own = pd.DataFrame({"own": working.own[levels]})
        observations = replace(
            whole.observations.take(rows),
            y=working.y[levels],
            weights=working.weights[levels],
            covariates=own,
        )
        identity = whole.identity.take(rows, observations.names)
        return gather(
            whole.X,
            observations,
            threads=1,
            identify=lambda _: identity,
            **_AS_THEY_ARE,
        )


def _once_each(X: Any) -> Genotypes:
    """`Genotypes` with the first row of each identifier."""
    first = np.flatnonzero(~pd.Index(np.asarray(sample_names(X))).duplicated())
    X = take_rows(X, first)
    return X if isinstance(X, Genotypes) else Genotypes(X)
