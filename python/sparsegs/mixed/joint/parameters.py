"""The parameters of the covariances across traits, and a weak prior on them.

An unstructured covariance has its elements as parameters, and one without correlations its
variances. A factor-analytic one, ``L L' + D``, has the loadings L and the diagonal of D.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ...data.joint_records import JointRecords
from .terms import JointTerm

UNSTRUCTURED_ENVIRONMENTS = 6
UNSTRUCTURED_TRAITS = 10
"""Up to so many environments or traits, covariances are unstructured."""
LEAST_RESIDUAL = 1e-4
"""The residual's least share of a trait's variance. It keeps V invertible if traits are copies."""

# Only the first term gets all the factors; in the others they would fit mostly noise. With one
# factor for three in the lines' own effects, sparse testing gains 0.004 in maize.
_KERNEL_FACTORS = 1
_FEWER_FACTORS = 2
_COMMON_START = 0.8  # of the leading eigenvalues
# A term with much less of a trait's variance than this has little for the prior to simplify.
_SMALL_VARIANCE = 0.02
_SMALLER_VARIANCE = 0.004  # for independence, which traits of low heritability need the most


def are_many(records: JointRecords) -> bool:
    """Whether the traits are too many for unstructured covariances."""
    most = UNSTRUCTURED_ENVIRONMENTS if records.are_environments else UNSTRUCTURED_TRAITS
    return records.count > most


@dataclass(frozen=True)
class Prior:
    """The likelihood is multiplied by some factors, to these powers.

    Attributes:
        simplicity: The power of each covariance's determinant over that of its simple form: traits
            that are uncorrelated, or environments that have one variance and one correlation.
        independence: A further power of that ratio, in the genetic terms alone.
        environment: The power of each trait's share of variance that is not genetic.
    """

    simplicity: float = 0.0
    environment: float = 0.0
    independence: float = 0.0


class Form:
    """One covariance, among the traits that are `varied`.

    A parameter changes it by ``e v' + v e'``, where e marks its trait, and v is its vector.

    Attributes:
        traits: Each parameter's trait.
        loadings: How many of the parameters are loadings. They come first, by factor.
    """

    def __init__(self, varied: np.ndarray, unstructured: bool, factors: int) -> None:
        self.varied, self.unstructured, self._factors = varied, unstructured, factors
        own = np.flatnonzero(varied)
        pairs = np.tril_indices(len(own)) if unstructured else np.diag_indices(len(own))
        self._elements = own[pairs[0]], own[pairs[1]]
        self.traits = np.concatenate([np.tile(own, factors), self._elements[0]])
        self.loadings = factors * len(own)

    def specific(self, values: np.ndarray) -> np.ndarray:
        """The covariance (T, T) without its factors. It must be positive semi-definite."""
        matrix = np.zeros((len(self.varied),) * 2)
        matrix[self._elements] = matrix.T[self._elements] = values[self.loadings :]
        return matrix

    def covariance(self, values: np.ndarray) -> np.ndarray:
        common = self._common(values)
        return common @ common.T + self.specific(values)

    def near(self, matrix: np.ndarray) -> np.ndarray:
        """Parameters that give nearly this positive definite covariance."""
        values, vectors = np.linalg.eigh(matrix * np.outer(self.varied, self.varied))
        leading = slice(len(values) - self._factors, None)
        common = vectors[:, leading] * np.sqrt(_COMMON_START * values[leading].clip(0))
        return np.append(common[self.varied].T, (matrix - common @ common.T)[self._elements])

    def identity(self) -> np.ndarray:
        """The parameters that give the identity, without factors."""
        return np.append(np.zeros(self.loadings), np.equal(*self._elements))

    def vectors(self, values: np.ndarray) -> np.ndarray:
        """The parameters' vectors (T, parameters)."""
        first, second = self._elements
        units = np.eye(len(self.varied))[:, second] / np.where(first == second, 2, 1)
        return np.hstack([np.repeat(self._common(values), self.varied.sum(), axis=1), units])

    def gradient(self, values: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The gradient of a function with this symmetric `slope` in the covariance."""
        return 2 * np.einsum("ij,ji->i", slope[self.traits], self.vectors(values))

    def bending(self, slope: np.ndarray) -> np.ndarray:
        """The curvature that such a function gets from squaring L, where it is concave.

        It stops a factor at 0, where the likelihood would have its variance negative.
        """
        others = np.zeros((len(self.traits) - self.loadings,) * 2)
        if not self._factors:
            return others
        block = positive_part(-2 * slope[np.ix_(self.varied, self.varied)])
        return block_diag(*[block] * self._factors, others)

    def squares(self, values: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        """``tr(B d_i B d_j)`` for all pairs of parameters' changes d, where B is `inverse`."""
        vectors = self.vectors(values)
        solved = inverse @ vectors
        crossed, among = solved[self.traits], inverse[np.ix_(self.traits, self.traits)]
        return 2 * (among * (vectors.T @ solved) + crossed * crossed.T)

    def variance_changes(self, values: np.ndarray) -> np.ndarray:
        """The derivatives (T, parameters) of the covariance's diagonal."""
        return 2 * self.vectors(values) * (np.arange(len(self.varied))[:, None] == self.traits)

    def _common(self, values: np.ndarray) -> np.ndarray:
        common = np.zeros((len(self.varied), self._factors))
        common[self.varied] = values[: self.loadings].reshape(-1, self.varied.sum()).T
        return common


class Parameters:
    """The parameters of all the `terms`. A trait that is not `varied` only has a residual of 1."""

    def __init__(self, terms: Sequence[JointTerm], varied: np.ndarray, factors: int | None) -> None:
        self.terms, self._varied, self.factors = terms, varied, factors
        self.forms = []
        for k, term in enumerate(terms):
            if factors is None or term is terms[-1] or not term.correlated:
                self.forms.append(Form(varied, term.correlated, 0))
            else:
                further = _KERNEL_FACTORS if term.related else max(factors - _FEWER_FACTORS, 1)
                self.forms.append(Form(varied, False, further if k else factors))
        edges = np.cumsum([0, *(len(form.traits) for form in self.forms)]).tolist()
        self.spans, self.count = list(map(slice, edges, edges[1:])), edges[-1]

    def parts(self, values: np.ndarray) -> list[tuple[Form, np.ndarray]]:
        """Each term's form, with its own values."""
        return [(form, values[span]) for form, span in zip(self.forms, self.spans, strict=True)]

    def covariances(self, values: np.ndarray) -> list[np.ndarray]:
        """Each term's covariance (T, T)."""
        matrices = [form.covariance(own) for form, own in self.parts(values)]
        matrices[-1] += np.diag(np.where(self._varied, LEAST_RESIDUAL, 1))
        return matrices

    def near(self, covariances: Sequence[np.ndarray]) -> np.ndarray:
        """Parameters that give nearly these covariances, which are positive definite."""
        return np.concatenate(list(map(Form.near, self.forms, covariances)))

    def gradient(self, values: np.ndarray, slopes: Sequence[np.ndarray]) -> np.ndarray:
        """The gradient of a function with these symmetric `slopes` in the covariances."""
        pairs = zip(self.parts(values), slopes, strict=True)
        return np.concatenate([form.gradient(own, slope) for (form, own), slope in pairs])

    def prior(self, values: np.ndarray, prior: Prior) -> tuple[float, list[np.ndarray], np.ndarray]:
        """The prior's logarithm, its slopes in the covariances, and a curvature in the values."""
        covariances, parts = self.covariances(values), self.parts(values)
        variances = np.array([matrix.diagonal() for matrix in covariances])
        changes = [form.variance_changes(own) for form, own in parts]
        others = np.array([not term.related for term in self.terms])
        totals, rests = variances.sum(axis=0), variances[others].sum(axis=0)
        value = prior.environment * np.log(rests / totals).sum()
        rates = np.outer(others, 1 / rests) - 1 / totals
        slopes = [prior.environment * np.diag(rate) for rate in rates]
        shares = np.hstack([r[:, None] * change for r, change in zip(rates, changes, strict=True)])
        curvature = prior.environment * shares.T @ shares
        if not (prior.simplicity or prior.independence):
            return float(value), slopes, curvature
        small = _SMALLER_VARIANCE if prior.independence else _SMALL_VARIANCE
        for k, span in enumerate(self.spans):
            logarithm, slope, block = self._simplicity(self.forms[k], values[span], small)
            strength = prior.simplicity + (prior.independence if self.terms[k].related else 0)
            value += strength * logarithm
            slopes[k] += strength * slope
            curvature[span, span] += strength * positive_part(block)
        return float(value), slopes, curvature

    def _simplicity(
        self, form: Form, values: np.ndarray, small: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The logarithm of a covariance's determinant over its simple form's, and its derivatives.

        The simple form has one eigenvalue in each of some subspaces: the covariance's mean there.
        """
        varied, count = self._varied, self._varied.sum()
        if self.terms[-1].correlated or count == 1:
            subspaces = [np.diag(row) for row in np.eye(len(varied))[varied]]
        else:
            mean = np.outer(varied, varied) / count
            subspaces = [mean, np.diag(varied) - mean]
        matrix = form.covariance(values) + np.diag(np.where(varied, small, 1))
        inverse = np.linalg.inv(matrix)
        logarithm, slope = np.linalg.slogdet(matrix)[1], inverse.copy()
        block = form.squares(values, inverse)
        for subspace in subspaces:
            size = subspace.trace()
            eigenvalue = np.sum(subspace * matrix) / size
            change = form.gradient(values, subspace / eigenvalue)
            logarithm -= size * np.log(eigenvalue)
            slope -= subspace / eigenvalue
            block -= np.outer(change, change) / size
        return float(logarithm), slope, block

    def changes(self, values: np.ndarray, steps: np.ndarray) -> Iterator[np.ndarray]:
        """Yields how each covariance changes (T, T, r) with the `steps` (parameters, r)."""
        for (form, own), span in zip(self.parts(values), self.spans, strict=True):
            vectors, marks = form.vectors(own), np.arange(len(form.varied))[:, None] == form.traits
            half = np.array([vectors[:, some] @ steps[span][some] for some in marks])
            yield half + half.swapaxes(0, 1)


def positive_part(matrix: np.ndarray, least: float = 0.0) -> np.ndarray:
    """The symmetric `matrix`, with its eigenvalues raised to `least`."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, least)) @ vectors.T
