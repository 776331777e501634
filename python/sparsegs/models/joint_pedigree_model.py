"""A fitted joint model with a pedigree, which has values for everybody in it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import Candidates, Floats, Indices
from ..data.pedigree import Pedigree
from ..mixed.joint.relatives import JointRelatives
from .joint_mixed_model import JointMixedModel
from .joint_model import TraitValues
from .joint_summary import describe_joint
from .pedigree_model import WithPedigree, split_covariates


@dataclass(kw_only=True, eq=False, repr=False)
class JointPedigreeModel(WithPedigree, JointMixedModel):
    """A joint model that knows candidates by identifier. X may list those, or be None for all."""

    relatives: JointRelatives

    def _offsets(self) -> Floats:
        return self.relatives.offsets + self.relatives.typical

    def _ready(self, X: Any) -> Any:
        return self.candidates(X) if X is not None and self.has_calls(X) else X

    def _knowing(self, pedigree: Pedigree | None) -> Self:
        return self if pedigree is None else self.with_pedigree(pedigree)

    def _values(self, X: Any, targets: Floats | None) -> TraitValues:
        if not isinstance(X, Candidates):
            return self._others(targets).take(slice(None) if X is None else self._known(X))
        places, traits = self._find(X), self.relatives.by_trait
        fitted = (places >= 0) & self.relatives.genotyped[places]
        found = super()._values(X, None if fitted.all() else targets)
        beyond = np.column_stack([relatives.beyond_markers(places) for relatives in traits])
        permanent = np.column_stack([np.append(r.permanent, 0)[places] for r in traits])
        known = None
        if targets is not None:
            each = (np.append(self.relatives.of(t).reliabilities, 0)[places] for t in targets.T)
            known = np.column_stack([*each])
            if found.reliabilities is not None:
                known[~fitted] = np.maximum(known, found.reliabilities)[~fitted]
        predictions = found.predictions + beyond + permanent
        return TraitValues(found.ids, predictions, found.breeding_values + beyond, known)

    def _others(self, targets: Floats | None, given: TraitValues | None = None) -> TraitValues:
        """Everybody's values. The progeny of new individuals inherit what is `given` of those."""
        traits = self.relatives.by_trait
        sums = [] if targets is None else list(map(self.relatives.of, targets.T))
        if given is not None and traits[0].fitted < len(self.pedigree_):
            given = given.take(np.flatnonzero(self.pedigree_.find(given.ids) >= 0))
            places = self.pedigree_.find(given.ids)
            traits = [
                relatives.inherited(_given(places, given.breeding_values[:, k], 0.0))
                for k, relatives in enumerate(traits)
            ]
            if (known := given.reliabilities) is not None:
                sums = [r.inherited(_given(places, 0.0, known[:, k])) for k, r in enumerate(sums)]
        values = np.column_stack([relatives.values for relatives in traits])
        permanent = np.column_stack([relatives.permanent for relatives in traits])
        permanent[: len(self.relatives.fitted)] += self.relatives.non_additive
        reliabilities = np.column_stack([r.reliabilities for r in sums]) if sums else None
        return TraitValues(
            self.pedigree_.names, self.means + values + permanent, values, reliabilities
        )

    def _listed(
        self, X: Any, targets: Floats | None, covariates: Any, others: bool, pedigree: Any
    ) -> TraitValues:
        if not (isinstance(X, Candidates) and (others or pedigree)):
            names = pedigree.names if X is None and pedigree else X
            return self._candidate_values(names, targets, covariates)
        own, further = split_covariates(covariates, X) if pedigree else (covariates, None)
        found = self._candidate_values(X, targets, own)
        wanted = np.arange(len(self.pedigree_) + 1) >= (0 if others else len(self.relatives.fitted))
        wanted[self.pedigree_.find(found.ids)] = False
        rest = self._others(targets, found).take(np.flatnonzero(wanted[:-1]))
        if further is not None:
            rest = rest.take(np.flatnonzero(pd.Index(rest.ids).isin(further.index)))
            if len(rest.ids):
                fixed = self.fixed_part(further.loc[rest.ids], len(rest.ids))
                rest = replace(rest, predictions=rest.predictions + fixed)
        return found.followed_by(rest)

    def _completed(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(inbreeding=self.inbreeding(table["id"]))

    def _describe(self) -> list[str]:
        kind = f"Single-step {self.kind}" if self.n_features_in_ else "Pedigree BLUP"
        heading, *lines = describe_joint(
            self if self.n_features_in_ else replace(self, n_ungenotyped_=0), kind
        )
        return [heading, self._describe_pedigree(), *lines]


def _given(places: Indices, values: Any, reliabilities: Any) -> pd.DataFrame:
    return pd.DataFrame({"breeding_value": values, "reliability": reliabilities}, places)
