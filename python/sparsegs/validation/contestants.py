"""The models of a cross-validation: the user's, GBLUP, and the parent average."""

import copy
import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.pedigree import Pedigree
from ..data.training import Observations
from ..mixed.joint.variances import GivenJointVariances
from ..mixed.kernels import KERNELS
from ..mixed.variances import GivenVariances
from ..models.mixed_options import GBLUPOptions
from ..models.options import Options

BASELINE = "GBLUP"
PARENT_AVERAGE, LINE_MEAN, FAMILY_MEAN = PLAIN = "parent average", "line mean", "family mean"
MEANS = LINE_MEAN, FAMILY_MEAN
"""The baselines that need no fit of their own."""


@dataclass(frozen=True)
class Contestants:
    """Each model's starts by name, as options. The user's come first, then GBLUP."""

    starts: dict[str, list[Any]]

    @classmethod
    def of(cls, models: dict[str, Any], X: Any, relationships: bool, starts: int = 1) -> Self:
        """The `models` and the baselines, for X that holds genotypes or `relationships`.

        A model that would only repeat GBLUP, as any does without markers, is left out.
        """
        if X is None and any(_pedigree_of(model) is None for model in models.values()):
            raise ValueError("X can be None only if every model has a pedigree")
        if not isinstance(starts, numbers.Integral) or starts < 1:
            raise ValueError(f"starts must be a whole number from 1, got {starts!r}")
        mixed = [model for model in models.values() if model.has_background]
        baseline = _baseline((mixed or [*models.values()])[0], relationships)
        named = {
            f"chosen {name}" if name == BASELINE else name: _starts(model, starts)
            for name, model in models.items()
            if not _is_same(model, baseline, X is None)
        }
        named[BASELINE] = [baseline]
        if _pedigree_of(baseline) is not None:
            named[PARENT_AVERAGE] = [ParentAverage(baseline)]
        return cls(named)

    @property
    def baseline(self) -> GBLUPOptions:
        """GBLUP, with the options of the user's model."""
        return self.starts[BASELINE][0]

    @property
    def pedigree(self) -> Pedigree | None:
        """The baseline's pedigree, if it has one."""
        return _pedigree_of(self.baseline)

    @property
    def need_genotypes(self) -> bool:
        """Whether any of the models can predict only individuals with genotypes."""
        return any(_pedigree_of(starts[0]) is None for starts in self.starts.values())


@dataclass(frozen=True)
class ParentAverage:
    """The mean of the parents' breeding values, from a model of the pedigree alone."""

    gblup: GBLUPOptions
    model: Any = None

    kind = "GBLUP"
    has_background = True

    def parameters(self) -> dict[str, Any]:
        return self.gblup.parameters()

    @property
    def classes(self) -> Any:
        return getattr(self.model, "classes", None)

    def fit_model(self, X: Any, observations: Observations) -> Self:
        untyped = replace(observations, rows=np.full(len(observations), -1))
        return replace(self, model=self.gblup.fit_model(None, untyped))

    def record_values(self, X: Any, observations: Observations) -> pd.DataFrame:
        pedigree = self.parameters()["pedigree"]
        names = np.append(pedigree.names, np.array([""], object))
        nobody = np.full_like(observations.rows, -1)
        stranger, sire, dam = (
            self.model.record_values(None, replace(observations, rows=nobody, names=names[places]))
            for places in (nobody, *parents_of(pedigree, observations))
        )
        values = (sire["breeding_value"] + dam["breeding_value"]) / 2
        mean = stranger["prediction"] - stranger["breeding_value"]
        return pd.DataFrame({"prediction": mean + values, "breeding_value": values})

    def cautions(self) -> dict[str, str]:
        return self.model.cautions()


def parents_of(pedigree: Pedigree, observations: Observations) -> np.ndarray:
    """The places (2, n) in the pedigree of each record's sire and dam; -1 if they are unknown."""
    places = pedigree.find(observations.names)
    return np.where(places < 0, -1, [pedigree.sires[places], pedigree.dams[places]])


def _pedigree_of(model: Any) -> Pedigree | None:
    return model.parameters().get("pedigree")


def _baseline(model: Options, relationships: bool) -> GBLUPOptions:
    """Additive GBLUP, with every other option that the `model` has too."""
    own, given = GBLUPOptions().parameters(), model.parameters()
    shared = {name: given[name] for name in own if name in given}
    shared["kernels"] = "precomputed" if relationships else "additive"
    if not isinstance(shared.get("variances"), GivenJointVariances | None):
        variances = GivenVariances.of(shared["variances"])
        if not variances.additive and set(variances.whole) & (set(KERNELS) - {"additive"}):
            shared["variances"] = None
    return GBLUPOptions(**shared)


def _is_same(model: Any, baseline: GBLUPOptions, without_markers: bool) -> bool:
    if not (type(model).__module__.startswith("sparsegs.") and model.has_background):
        return False
    if model.kind != BASELINE and not without_markers:
        return False
    given, own = model.parameters(), baseline.parameters()
    pairs = ((given[name], own[name]) for name in own if name != "kernels" or not without_markers)
    return all(a is b or (isinstance(a, str | int) and a == b) for a, b in pairs)


def _starts(model: Any, count: int) -> list[Any]:
    if count == 1 or model.kind == BASELINE or "random_state" not in model.parameters():
        return [model]
    seed = model.parameters()["random_state"]
    first = int(seed) if isinstance(seed, numbers.Integral) else 0
    starts = [copy.copy(model) for _ in range(count)]
    for number, start in enumerate(starts):
        start.random_state = first + number
    return starts
