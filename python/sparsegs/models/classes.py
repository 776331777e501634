"""What a threshold model keeps of a trait's classes, to give their probabilities."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.arrays import Floats

PREFIX = "probability_"


@dataclass(frozen=True)
class Classes:
    """The ordered classes of a categorical trait.

    Attributes:
        names, scores: Each class (c,) as text, and as the number that the records have.
        counts: Each class's number (c,) of training records.
        thresholds: The liabilities (c - 1,) between the classes. An empty class has no width.
        total: The liability's variance at weight 1, the fixed effects aside.
        fixed_spread, fixed_error: The variance of the training records' estimated fixed part, and
            the mean variance of its errors.
    """

    names: list[str]
    scores: Floats
    counts: np.ndarray
    thresholds: Floats
    total: float
    fixed_spread: float
    fixed_error: float

    def probabilities(
        self, predictions: Floats, known: Floats | float, with_fixed: bool
    ) -> pd.DataFrame:
        """Each class's chance in a new record, from the predicted liabilities (n,).

        `known` (n,) is the share of the liability's variance that each prediction explains. Unless
        they are `with_fixed` parts, the chances are over all the training records' circumstances.
        """
        from ..mixed.probit import chances  # slow to import

        variances = self.total * (1 - known) + self.fixed_error
        variances += 0 if with_fixed else self.fixed_spread
        table = chances(
            self.thresholds, predictions, np.sqrt(np.broadcast_to(variances, predictions.shape))
        )
        return pd.DataFrame(table, columns=[PREFIX + name for name in self.names])

    def with_probabilities(
        self, values: pd.DataFrame, heritability: float, with_fixed: bool
    ) -> pd.DataFrame:
        """A table of predictions and reliabilities, with a further column for each class."""
        known = heritability * np.asarray(values.get("reliability", 0))
        chances = self.probabilities(values["prediction"].to_numpy(), known, with_fixed)
        return pd.concat([values.reset_index(drop=True), chances], axis=1)

    def expected_scores(self, predictions: Floats, known: float, with_fixed: bool) -> Floats:
        """The mean (n,) of a new record's score. See `probabilities`."""
        return self.probabilities(predictions, known, with_fixed).to_numpy() @ self.scores

    def describe(self) -> list[str]:
        """Lines for a model's summary."""
        pairs = zip(self.names, self.counts.tolist(), strict=True)
        return [
            "Threshold model: " + " < ".join(f"{name} ({count:,})" for name, count in pairs),
            "Values are liabilities, with the thresholds at "
            + ", ".join(f"{threshold:.3f}" for threshold in self.thresholds),
        ]
