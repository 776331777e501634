"""The rows that time a breeder's commands from start to exit, on a small and a large herd."""

from collections.abc import Iterator

from .runs import command
from .spec import Case, Problem

_HERDS = {
    "small": (Problem("programme", 800, 3000), 3),
    "large": (Problem("programme", 15_000, 12_000), 15),
}
_GENOTYPES, _PEDIGREE = "{problem}/train.bed", "--pedigree {problem}/pedigree.csv"
_RECORDS = "{problem}/y.csv --factors hys,sex"
_FIT = f"fit {_GENOTYPES} {_RECORDS} --out {{out}}/model"
_RESULTS = "--values {out}/values.csv --windows {out}/windows.csv --report {out}/report.html"
_FITS = {
    "report": (
        "fit with litters, values and the report",
        f"{_FIT} --trait y --random litter {_RESULTS}",
    ),
    "pedigree": ("pedigree BLUP", f"fit {_RECORDS} {_PEDIGREE} --trait y --out {{out}}/model"),
    "single-step": ("fit with a pedigree", f"{_FIT} --trait y {_PEDIGREE}"),
    "categorical": ("fit a binary trait", f"{_FIT} --trait sick --categorical"),
    "joint": ("fit two traits jointly", f"{_FIT} --trait y,second --joint"),
    "cv": (
        "5-fold validation, with the report",
        f"cv {_GENOTYPES} {_RECORDS} --trait y --out {{out}}/cv",
    ),
}
_PREDICT = "predict {earlier}/model {problem}/test.bed --out {out}/values.csv"


def commands() -> Iterator[Case]:
    for size, (herd, expected) in _HERDS.items():
        runs = {name: command(line, herd, expected) for name, (_, line) in _FITS.items()}
        for name, (title, _) in _FITS.items():
            yield Case(f"commands/{name}-{size}", title, runs[name])
        predict = command(f"{_PREDICT} {_PEDIGREE}", herd, after=runs["single-step"])
        yield Case(f"commands/predict-{size}", "predict the young, with a pedigree", predict)
