"""Finished folds on disk, each under a digest of everything that decided its result."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from .. import __version__
from ..data.genotypes import Genotypes
from ..data.pedigree import Pedigree
from ..io.output import atomic_write

_WITHOUT_EFFECT = {"n_jobs", "verbose"}


def digest(*values: Any) -> str:
    """A hash of data and estimators that is the same in every process."""
    state = hashlib.sha256(__version__.encode())
    for value in values:
        if isinstance(value, Genotypes):
            places = value.marker_map.chromosomes, value.marker_map.positions
            value = digest(value.packed, value.dosages, value.ploidy, value.samples, *places)
        elif isinstance(value, pd.DataFrame) and set(value.dtypes.map(lambda d: d.kind)) == {"f"}:
            value = digest(value.to_numpy(), value.index.tolist(), value.columns.tolist())
        elif isinstance(value, pd.DataFrame):
            value = repr(
                (value.dtypes.map(str).tolist(), value.index.tolist(), value.to_dict("list"))
            )
        elif isinstance(value, Pedigree):
            value = digest(value.names, value.sires, value.dams, value.ploidy)
        elif hasattr(value, "get_params") or hasattr(value, "parameters"):
            options = _options(value)
            names = sorted(set(options) - _WITHOUT_EFFECT)
            value = digest(type(value).__name__, names, *(options[name] for name in names))
        elif isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            value = repr(value.tolist())
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            state.update(repr((value.dtype.str, value.shape)).encode())
            for block in np.array_split(value, 1 + value.nbytes // 2**24):
                state.update(np.ascontiguousarray(block).data)
        else:
            state.update(joblib.hash(value).encode())
    return state.hexdigest()[:32]


def _options(model: Any) -> dict[str, Any]:
    if hasattr(model, "get_params"):
        return model.get_params(deep=False)
    return model.parameters() | vars(model)


@dataclass(frozen=True)
class Checkpoints:
    """One run's fits, which have these `keys`, in a folder of JSON files that runs may share.

    A file is named after its run and its fit. A run reads any fit that it needs, and removes only
    its own files.
    """

    folder: Path
    keys: list[str]

    @cached_property
    def _run(self) -> str:
        return digest(self.keys)[:12]

    def stored(self) -> dict[str, dict[str, Any]]:
        """The results that are stored and undamaged, by key."""
        self.folder.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made shows early
        wanted, found = set(self.keys), {}
        for path in self.folder.glob("fold-*-*.json"):
            if (key := path.stem.rpartition("-")[2]) in wanted:
                with suppress(FileNotFoundError, ValueError, TypeError):
                    check, result = json.loads(path.read_bytes())
                    if check == digest(json.dumps(result)):
                        found[key] = result
        return found

    def store(self, key: str, result: dict[str, Any]) -> None:
        text = json.dumps(result)
        for last in (False, True):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                with atomic_write(self.folder / f"fold-{self._run}-{key}.json", True) as file:
                    file.write(f'["{digest(text)}", {text}]'.encode())
                return
            except FileNotFoundError:  # another run has just ended, and found the folder empty
                if last:
                    raise

    def remove(self) -> None:
        """Delete this run's files, and the folder unless it holds something else."""
        for path in self.folder.glob(f"fold-{self._run}-*.json"):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()
