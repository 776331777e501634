from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALLELE_COUNTS: tuple[float, float, float, float]
HETEROZYGOSITY: tuple[float, float, float, float]

def supported_variants() -> list[str]: ...
def pack(values: np.ndarray, lowest: int = 0, threads: int = 0) -> NDArray[np.uint8] | None: ...
def unpack(inputs: Inputs, dtype: np.dtype, threads: int = 0) -> np.ndarray: ...
def take_samples(inputs: Inputs, rows: np.ndarray, threads: int = 0) -> NDArray[np.uint8]: ...
def take_markers(
    inputs: Inputs, columns: np.ndarray, flipped: np.ndarray, threads: int = 0
) -> NDArray[np.uint8]: ...
def merge_packed(
    inputs: Inputs, rows: np.ndarray, columns: np.ndarray, target: np.ndarray, threads: int = 0
) -> NDArray[np.int64]: ...
def count_codes(inputs: Inputs, threads: int = 0) -> NDArray[np.int64]: ...
def parse_block(
    text: bytes | memoryview,
    dialect: object,
    skip: int,
    wanted: Sequence[int],
    dtype: np.dtype,
    threads: int = 0,
    columns: ColumnAlleles | None = None,
) -> dict[str, Any]: ...
def fill_gaps(
    values: np.ndarray,
    means: np.ndarray,
    covariance: np.ndarray,
    precision: np.ndarray,
    link: np.ndarray,
) -> NDArray[np.float64]: ...
def enter_calls(
    expected: np.ndarray,
    means: np.ndarray,
    markers: np.ndarray,
    target: np.ndarray,
    first_byte: int,
) -> None: ...
def hardy_weinberg(counts: np.ndarray) -> NDArray[np.float64]: ...
def text_array(labels: list[Any]) -> NDArray[np.object_]: ...
def whole_bcf_records(bytes: bytes | memoryview) -> int: ...
def transpose_packed(inputs: Inputs, threads: int = 0) -> NDArray[np.uint8]: ...
def openmp_threads() -> int: ...

class ColumnAlleles:
    def __init__(self, width: int) -> None: ...
    def settle(self) -> tuple[list[str], NDArray[np.bool_], NDArray[np.bool_]]: ...

class LongTable:
    def __init__(
        self,
        dialect: object,
        marker: int,
        sample: int,
        call: Sequence[int],
        bases: Sequence[int],
        place: Sequence[int],
    ) -> None: ...
    def add(self, text: bytes | memoryview, skip: int) -> dict[str, Any]: ...
    def finish(self) -> dict[str, Any]: ...

class Matrix:
    def __init__(
        self,
        inputs: Inputs,
        center: np.ndarray | None = None,
        scale: np.ndarray | None = None,
        threads: int = 0,
    ) -> None: ...
    def times(self, weights: np.ndarray) -> NDArray[np.float32]: ...
    def screen(self, vectors: np.ndarray) -> NDArray[np.float32]: ...
    def transpose_times(self, vectors: np.ndarray) -> NDArray[np.float32]: ...
    @property
    def means(self) -> NDArray[np.float64]: ...
    @property
    def deviations(self) -> NDArray[np.float64]: ...

def score_moments(
    inputs: Inputs, dominance: bool, ploidy: int, threads: int
) -> dict[str, NDArray[np.float64]]: ...
def centered_scores(
    inputs: Inputs,
    dominance: bool,
    ploidy: int,
    centres: np.ndarray,
    multipliers: np.ndarray,
    single: bool,
    threads: int,
) -> np.ndarray: ...
def centered_products(
    rows: Inputs, columns: Inputs | None, centers: np.ndarray, single: bool, threads: int
) -> np.ndarray: ...
def centered_squares(inputs: Inputs, centers: np.ndarray, threads: int) -> np.ndarray: ...

class GrmBuilder:
    def __init__(
        self,
        training: Inputs,
        dominance: bool,
        center: bool,
        standardize: bool,
        ploidy: int,
        frequencies: np.ndarray,
        weights: np.ndarray,
        threads: int,
    ) -> None: ...
    @property
    def markers_used(self) -> int: ...
    def lower_rows(self, begin: int, end: int, single: bool, threads: int) -> np.ndarray: ...
    def needs_floats(self, others: Inputs | None, threads: int) -> bool: ...
    def scores(
        self, samples: Inputs, begin: int, end: int, single: bool, threads: int
    ) -> np.ndarray: ...
    def between(self, others: Inputs, single: bool, threads: int) -> np.ndarray: ...

class SolverSummary:
    @property
    def stop_reason(self) -> str: ...
    @property
    def history(self) -> NDArray[np.float64]: ...
    @property
    def subgradient(self) -> float: ...
    @property
    def evaluations(self) -> int: ...

class Records:
    def __init__(
        self,
        y: ArrayLike,
        weights: ArrayLike = ...,
        covariates: Inputs | None = None,
        ridge: ArrayLike = ...,
        projection: Inputs | None = None,
        factors: Sequence[tuple[ArrayLike, float]] = ...,
        individuals: ArrayLike = ...,
    ) -> None: ...

def identify(inputs: Inputs, ploidy: int = 2, threads: int = 0) -> dict[str, Any]: ...
def fingerprints(
    inputs: Inputs, ploidy: int, panel: ArrayLike, threads: int = 0
) -> NDArray[np.uint8]: ...
def recognise(
    known_prints: NDArray[np.uint8],
    prints: NDArray[np.uint8],
    hints: ArrayLike = ...,
    search: bool = True,
    threads: int = 0,
) -> NDArray[np.int64]: ...

class FitOptions:
    l1: float | None
    l2: float | None
    group_share: float
    standardize: bool
    limit_gain: bool | None
    folds: int
    required_evidence: float
    starts: int
    seed: int
    max_iterations: int
    tolerance: float

def fit(
    branches: Sequence[tuple[Inputs, list[int], list[float], list[float]]],
    records: Records,
    options: FitOptions,
    warm_start: list[Any] | None = None,
    progress: Callable[[float, float, float], None] | None = None,
    threads: int = 0,
) -> dict[str, Any]: ...

class MixtureOptions:
    sizes: Sequence[float] | None
    heritability: float
    chains: int
    tolerance: float
    max_sweeps: int
    folds: Sequence[int]
    absorbed: int
    progress: Callable[[int], None] | None
    seed: int

def fit_mixture(
    inputs: Inputs, records: Records, options: MixtureOptions, threads: int = 0
) -> dict[str, Any]: ...
def predict(branch: Any, inputs: Inputs, threads: int = 0) -> NDArray[np.float64]: ...
def merge(
    branches: list[Any], shares: Sequence[float]
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], list[np.ndarray]]: ...
def gaussian_kernel(
    block: np.ndarray,
    row_diagonal: ArrayLike,
    column_diagonal: ArrayLike,
    rate: float,
    threads: int,
) -> np.ndarray: ...
def thin_product(
    matrix: ArrayLike, right: ArrayLike, transpose: bool, threads: int
) -> np.ndarray: ...
def derivatives(
    inputs: Inputs, branch: Any, signal: ArrayLike, l1: float, rounded: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def minimize_l1(
    smooth: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    l1: np.ndarray,
    max_iterations: int,
    subgradient_tolerance: float,
    progress_tolerance: float,
    sufficient_decrease: float,
    callback: Callable[[int, float, float], bool] | None,
    /,
) -> tuple[NDArray[np.float64], SolverSummary]: ...

class Inputs:
    @staticmethod
    def dense(values: np.ndarray) -> Inputs: ...
    @staticmethod
    def packed(bytes: NDArray[np.uint8], samples: int, coding: Sequence[float] = ...) -> Inputs: ...
    @property
    def shape(self) -> tuple[int, int]: ...

MOST_GENERATIONS: int

class Parents:
    def __init__(self, sires: ArrayLike, dams: ArrayLike, /) -> None: ...
    def generations(self) -> np.ndarray: ...
    def ancestry(self, chosen: np.ndarray, /) -> np.ndarray: ...
    def inbreeding(self, ploidy: int, threads: int, /) -> np.ndarray: ...
    def sampling_variances(self, inbreeding: np.ndarray, /) -> np.ndarray: ...
    def inverse(self, variances: np.ndarray, threads: int, /) -> tuple[np.ndarray, ...]: ...
    def descend(self, values: np.ndarray, threads: int) -> None: ...
    def ascend(self, values: np.ndarray, threads: int) -> None: ...

class BlockSolver:
    def __init__(
        self, starts: np.ndarray, columns: np.ndarray, values: np.ndarray, threads: int, /
    ) -> None: ...
    def solve(self, values: np.ndarray, threads: int) -> int: ...

def named_columns(
    text: bytes, separator: str, wanted: Sequence[int], skip: int, /
) -> tuple[list[str], np.ndarray, np.ndarray]: ...
