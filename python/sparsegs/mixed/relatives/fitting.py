"""The additive model with a pedigree: its solution, and every individual's value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.arrays import Floats, Indices
from ...data.pedigree import Pedigree
from ...data.records import Records
from ..background import ADDITIVE
from ..kernels import HELD_LIMIT, MarkerKernels
from ..options import BackgroundOptions
from ..problem import settle_terms
from ..solution import Solution, SolverOptions, choose_space, even_shares, solve
from ..structures import Structure
from ..terms import Term, terms_of
from ..variances import in_order
from .kinship import Genomic, Kinship
from .messages import Evidence
from .structures import Private, Recorded

# Up to here, a product with G itself is quicker than two with the genotypes.
_HELD_PER_MARKER = 0.5
# Of recorded or of genotyped individuals. At 5,000 the iterative system is ten times as fast.
EXACT_RELATIVES = 2500
_TRACE = 1e-4
_STARTING_HERITABILITY = 0.25


def single_step_kinship(pedigree: Pedigree, places: Indices, source: MarkerKernels) -> Kinship:
    """H, with the additive kernel of the `source` for the individuals at these `places`."""
    calls = source.calls
    if ADDITIVE not in source.sizes:
        raise ValueError("no marker varies among the genotyped: fit the pedigree without them")
    structure: Structure = source.linear(0, np.arange(0))
    if calls.samples <= min(HELD_LIMIT, _HELD_PER_MARKER * calls.markers):
        held = source.held([ADDITIVE], working_copies=0)[ADDITIVE]
        structure = replace(held, landmarks=np.arange(0), threads=source.threads)
    genomic = Genomic.matched(pedigree, places, structure)
    return Kinship(pedigree, replace(genomic, size=source.sizes[ADDITIVE]))


def outgrows_exact(kinship: Kinship, places: Indices, form: str) -> bool:
    """Whether "auto" takes the iterative system, for records at these `places`."""
    return form == "auto" and bool(max(len(places), kinship.genotyped.sum()) > EXACT_RELATIVES)


def additive_model(
    kinship: Kinship, places: Indices, records: Records, options: BackgroundOptions
) -> tuple[list[Term], SolverOptions]:
    """The terms, and how to solve for them. The records' genetic levels are at these `places`."""
    given = options.variances.whole if options.variances else None
    permanent = settle_terms(records, records, [ADDITIVE], given)
    space = choose_space(records, options.form, None)
    if outgrows_exact(kinship, places, options.form):
        space = "iterative"
    implicit = Recorded(kinship, places, options.threads)
    structure = implicit if space == "iterative" else implicit.held()
    terms = terms_of(records, {ADDITIVE: structure}, permanent)
    variances = None if given is None else in_order(given, terms, {}, records.typical_weight)
    return terms, SolverOptions(space, options.threads, variances=variances, seed=options.seed)


@dataclass(frozen=True)
class Values:
    """Everybody's breeding value (N,), and what it consists of. See `Parts`.

    Attributes:
        gradient: The slope (g,) of the log-likelihood in the genotyped individuals' values, times
            the additive variance.
        effects: The effects (p,) of the markers' additive codes.
    """

    total: Floats
    polygenic: Floats
    private: Floats
    gradient: Floats
    effects: Floats

    @classmethod
    def of(cls, kinship: Kinship, places: Indices, dual: Floats) -> "Values":
        """The values ``H[:, places] @ dual``."""
        right, genomic, none = kinship.placed(places, dual[:, None]), kinship.genomic, np.empty(0)
        if genomic is None:
            return cls(kinship.times(right)[:, 0], none, none, none, none)
        parts = kinship.parts(right)
        total = kinship.expected(genomic.times(parts.sums)) + parts.polygenic + parts.private
        sums = parts.sums[:, 0]
        effects = genomic.effects(sums)
        gradient = sums / (1 - genomic.polygenic)
        return cls(total[:, 0], parts.polygenic[:, 0], parts.private[:, 0], gradient, effects)


@dataclass(frozen=True)
class WorkingRecords:
    """A value and a weight (g,) for each genotyped individual, in place of all the records.

    The value is one Newton step from the markers' part of its solution, so the additive model of
    these alone has that solution too. At weight 1, the error has the additive variance.

    Attributes:
        own: The share of each one that rests on the individual's own records. Where those decide
            who is genotyped, the values rise with it.
    """

    y: Floats
    weights: Floats
    own: Floats


@dataclass(frozen=True, eq=False)
class PedigreeFit:
    """A solved additive model, whose records' genetic levels are at `places` in the `kinship`."""

    kinship: Kinship
    places: Indices
    solution: Solution

    @classmethod
    def of(
        cls, kinship: Kinship, places: Indices, records: Records, options: BackgroundOptions
    ) -> "PedigreeFit":
        terms, solver = additive_model(kinship, places, records, options)
        # A random subset of the records has too few relatives to give a better start.
        start = even_shares(terms, _STARTING_HERITABILITY)
        return cls(kinship, places, solve(records, terms, solver, start))

    @property
    def heritable(self) -> bool:
        return bool(self.solution.estimate.shares[0])

    @property
    def share(self) -> float:
        """The additive term's share of the variance; a trace if it has none, as it is the unit."""
        return float(self.solution.estimate.shares[0]) or _TRACE

    @cached_property
    def values(self) -> Values:
        term = self.solution.terms[0]
        values = Values.of(self.kinship, self.places, self.share * (term.sums @ self.solution.dual))
        if self.heritable:
            return values
        nothing = {name: np.zeros_like(part) for name, part in vars(values).items()}
        return Values(**nothing | {"gradient": values.gradient})

    @cached_property
    def evidence(self) -> Evidence:
        solution = self.solution
        shares = np.append(self.share, solution.estimate.shares[1:])
        pedigree = self.kinship.pedigree
        return Evidence.of(pedigree, self.places, solution.records, solution.terms, shares)

    @cached_property
    def information(self) -> Floats:
        """The evidence's `information_on` each genotyped individual (g,)."""
        assert self.kinship.genomic is not None
        return self.evidence.information_on(self.kinship.genomic.places)

    def working_records(self) -> WorkingRecords:
        """The records as seen from the genotyped individuals, of whom there must be some."""
        genomic, values, evidence = self.kinship.genomic, self.values, self.evidence
        assert genomic is not None
        information = np.maximum(self.information, 1e-3 * self.information.mean() or 1)
        noise = 1 / information + genomic.polygenic
        y = (values.total - values.polygenic)[genomic.places] + noise * values.gradient
        return WorkingRecords(y, 1 / noise, (evidence.own[genomic.places] / information).clip(0, 1))

    def given_genotyped(self, values: Floats, further: Floats) -> tuple[Floats, Floats, Solution]:
        """What follows if the genotyped have these breeding `values` (g,) instead.

        `further` (g,) adds to their own records, but is not inherited. The results are everybody's
        value, its private part, and the solution for the other effects.
        """
        kinship, whole, records = self.kinship, self.solution, self.solution.records
        assert kinship.genomic is not None
        expected = kinship.expected(values[:, None])[:, 0]
        known = expected + kinship.placed(kinship.genomic.places, further[:, None])[:, 0]
        records = records.with_values(records.y - known[self.places][records.individuals])
        structure = Private(kinship, self.places, whole.options.threads)
        terms = [replace(whole.terms[0], structure=structure), *whole.terms[1:]]
        options = replace(whole.options, space="iterative", variances=whole.variances)
        rest = solve(records, terms, options)
        dual = kinship.placed(self.places, rest.level_dual(terms[0])[:, None])
        private = kinship.private_times(dual)[:, 0]
        return expected + private, private, rest
