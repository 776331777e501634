"""The plainest possible model on the shared base class, for testing the base class alone."""

import numpy as np

from sparsegs.models.base import GenomicRegressor


class Ridge(GenomicRegressor):
    def __init__(self, penalty=1.0):
        self.penalty = penalty

    def summary(self):
        return f"Ridge({self.penalty})"

    def _centred(self, X):
        return np.nan_to_num(np.asarray(X, dtype=float) - self.marker_means_)

    def _fit(self, records):
        n, k = records.design.shape
        columns = np.column_stack([np.ones(n), records.design, self._centred(records.X)])
        weighted = columns.T * (1 if records.weights is None else records.weights)
        penalties = np.r_[np.zeros(1 + k), np.full(self.n_features_in_, self.penalty)]
        coef = np.linalg.solve(weighted @ columns + np.diag(penalties), weighted @ records.y)
        self.intercept_, self.fixed_coef_, self.coef_ = coef[0], coef[1 : 1 + k], coef[1 + k :]

    def _genetic_values(self, X):
        return self.intercept_ + self._centred(X) @ self.coef_

    def _marker_effects(self):
        return self.coef_

    def _reliance(self):
        return np.abs(self.coef_)
