"""Selection indices: weighted sums of a joint model's breeding values."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.markers import first_few

INDEX = "index"


def index_weights(index: Any, traits: Sequence[str]) -> np.ndarray:
    """The weights (T,) in a mapping, or in text such as ``milk=2,fert=-1``. Others get 0."""
    if isinstance(index, str):
        # A name may hold commas, as in "Ames, IA=2", so only one after a weight ends a pair.
        pairs = [_pair(text) for text in re.findall(r"(?:^|,)([^=]*(?:=[^,]*)?)", index)]
    elif isinstance(index, Mapping | pd.Series):
        pairs = [(str(name), weight) for name, weight in index.items()]
    else:
        raise ValueError(f"an index must map traits to weights, got {index!r}")
    weights = dict.fromkeys(traits, 0.0)
    listed = first_few(traits, 12)
    for place, (name, weight) in enumerate(pairs):
        if name not in weights:
            raise ValueError(f"the index names {name!r}, but the model has {listed}")
        if name in dict(pairs[:place]):
            raise ValueError(f"the index names {name!r} twice")
        if not (isinstance(weight, numbers.Real) and np.isfinite(float(weight))):
            raise ValueError(f"the weight of {name!r} must be a finite number, got {weight!r}")
        weights[name] = float(weight)
    if not any(weights.values()):
        raise ValueError("all weights of the index are 0")
    return np.array([*weights.values()])


def _pair(text: str) -> tuple[str, float]:
    name, equals, weight = text.rpartition("=")
    try:
        if equals:
            return name.strip(), float(weight)
    except ValueError:
        pass
    raise ValueError(f"expected an index like milk=2,fert=-0.5, got {text!r}")
