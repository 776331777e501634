"""Untidy data of several traits, and a joint model written out with dense matrices."""

import numpy as np
import pandas as pd

import sparsegs as sg

GENETIC = np.array([[0.5, 0.3, -0.2], [0.3, 0.4, 0.0], [-0.2, 0.0, 0.6]])
RESIDUAL = np.array([[0.5, 0.2, 0.1], [0.2, 0.6, -0.1], [0.1, -0.1, 0.4]])
UNITS = np.array([1.0, 30.0, 0.01])
TRAITS = ["a", "b", "c"]


def population(seed, samples=120, markers=150, genetic=GENETIC):
    """Genotypes in families, and their breeding values (samples, T) as multiples of G."""
    rng = np.random.default_rng(seed)
    parents = rng.random((12, 2, markers)) < rng.uniform(0.2, 0.8, markers)
    gametes = parents[
        rng.integers(12, size=(2, samples, 1)),
        rng.integers(2, size=(2, samples, markers // 10)).repeat(10, axis=2),
        np.arange(markers),
    ]
    counts = gametes.sum(axis=0)
    p = counts.mean(axis=0) / 2
    effects = rng.multivariate_normal(np.zeros(len(genetic)), genetic, markers)
    values = (counts - 2 * p) @ effects / np.sqrt(2 * np.sum(p * (1 - p)))
    return sg.Genotypes(counts, [f"i{k}" for k in range(samples)]), values, rng


def herd(seed, samples=120, repeats=0, markers=150):
    """Three traits with gaps, of which c is limited to one sex; `repeats` rows are second ones."""
    geno, values, rng = population(seed, samples, markers)
    rows = np.append(np.arange(samples), rng.integers(samples, size=repeats))
    n = len(rows)
    table = pd.DataFrame({"id": geno.samples[rows], "w": rng.uniform(0.5, 3, n)})
    table["sex"], table["age"] = np.where(rows % 3, "F", "M"), rng.normal(size=n)
    pens = rng.integers(15, size=n)
    table["pen"] = [f"p{k}" for k in pens]
    y = values[rows] + rng.normal(0, 0.4, (15, 3))[pens] + table[["age"]].to_numpy() * [0.3, 0, 1]
    y += rng.normal(0, 0.5, (samples, 3))[rows] * bool(repeats)
    y += rng.multivariate_normal(np.zeros(3), RESIDUAL, n) / np.sqrt(table[["w"]].to_numpy())
    y[:, 1][rng.random(n) < 0.2] = y[:, 2][table["sex"] == "M"] = np.nan
    table[TRAITS] = (y + 5) * UNITS
    return geno, table, values * UNITS


def trial(seed, samples=120, genetic=GENETIC, plots=2, share=0.6, markers=150):
    """Plots of a `share` of the lines in each environment, in blocks. Also the true totals."""
    geno, values, rng = population(seed, samples, markers, genetic)
    count = len(genetic)
    totals = values + rng.normal(0, 0.4, (samples, 1)) + rng.normal(0, 0.3, (samples, count))
    lines, places = (a.repeat(plots) for a in np.nonzero(rng.random((samples, count)) < share))
    blocks = rng.integers(8, size=len(lines))
    y = totals[lines, places] + 3 * places + rng.normal(0, 0.4, (count, 8))[places, blocks]
    y += rng.normal(size=len(y)) * (0.6 + 0.2 * (places % 3))
    columns = {"id": geno.samples[lines], "env": [f"e{k}" for k in places], "block": blocks, "y": y}
    return geno, pd.DataFrame(columns), values, totals


def long_form(table):
    """A row for each value of `herd`'s table."""
    others = [name for name in table if name not in TRAITS]
    melted = table.reset_index(names="row").melt(["row", *others], TRAITS, "trait", "y")
    return melted.dropna(subset="y").reset_index(drop=True)


class Dense:
    """The model of `long` records (id, trait, y, row), at the values of a `components` table.

    `G` is a labelled frame. A term other than the usual three is the column of that name.
    """

    def __init__(self, long, G, components, fixed=()):
        self.names = list(pd.unique(components["trait"]))
        self.G, self.table, self.y = G, components, long["y"].to_numpy()
        self.traits = pd.Index(self.names).get_indexer(long["trait"])
        self.rows = G.index.get_indexer(long["id"])
        marks = np.eye(len(self.names))[self.traits]
        design = np.ones((len(long), 1))
        if fixed:
            design = np.hstack([design, pd.get_dummies(long[list(fixed)]).to_numpy(float)])
        X = (marks[:, :, None] * design[:, None]).reshape(len(long), -1)

        def same(name):
            return 1.0 * (long[name].to_numpy()[:, None] == long[name].to_numpy())

        weights = long["w"].to_numpy() if "w" in long else 1
        among = {"permanent": same("id"), "residual": same("row") / weights}
        among["additive"] = G.to_numpy()[np.ix_(self.rows, self.rows)]
        self.changes = []
        for row in components.itertuples():
            pair = np.outer(*(marks[:, self.names.index(t)] for t in (row.trait, row.other_trait)))
            K = among[row.term] if row.term in among else same(row.term)
            self.changes.append(np.maximum(pair, pair.T) * K)
        V = sum(v * change for v, change in zip(components["value"], self.changes, strict=True))
        inverse = np.linalg.inv(V)
        scaled = inverse @ (X := X / np.sqrt(np.maximum(np.diag(X.T @ inverse @ X), 1e-300)))
        self.P = inverse - scaled @ np.linalg.pinv(X.T @ scaled, 1e-9, hermitian=True) @ scaled.T

    def covariance(self, term):
        matrix = pd.DataFrame(0.0, self.names, self.names)
        for row in self.table[self.table["term"] == term].itertuples():
            matrix.loc[row.trait, row.other_trait] = row.value
            matrix.loc[row.other_trait, row.trait] = row.value
        return matrix.to_numpy()

    def score_and_errors(self):
        """The likelihood's slope in each component, and the inverse of the average information."""
        dual = self.P @ self.y
        working = np.column_stack([change @ dual for change in self.changes])
        score = (dual @ working - [np.sum(self.P * change) for change in self.changes]) / 2
        information = working.T @ self.P @ working / 2
        sizes = np.outer(*[np.sqrt(information.diagonal())] * 2)
        return score, np.linalg.inv(information / sizes) / sizes

    def merit(self, weights):
        """Everybody's weighted sum of breeding values, and its reliability."""
        genetic, G = self.covariance("additive"), self.G.to_numpy()
        columns = G[:, self.rows] * (genetic @ weights)[self.traits]
        explained = np.sum(columns @ self.P * columns, axis=1)
        return columns @ self.P @ self.y, explained / G.diagonal() / (weights @ genetic @ weights)

    def own(self):
        """Everybody's permanent effects (N, T)."""
        sums = np.zeros((len(self.G), len(self.names)))
        np.add.at(sums, (self.rows, self.traits), self.P @ self.y)
        return sums @ self.covariance("permanent")


def relationships(geno):
    return pd.DataFrame(sg.additive_grm(geno), geno.samples, geno.samples).astype(float)
