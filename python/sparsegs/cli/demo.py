"""``sparsegs demo``: the other commands, run on a simulated population."""

import argparse
import shlex
from pathlib import Path

from . import dispatch, say
from .outputs import numbered


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FOLDER", help="new or empty (default: sparsegs-demo)")


def run(args: argparse.Namespace) -> None:
    defaults = numbered(Path("sparsegs-demo"))
    folder = Path(args.out) if args.out else next(filter(_is_free, defaults))
    if not (args.force or _is_free(folder)):
        raise ValueError(f"{folder} is not empty: give --out a new folder, or give --force")
    folder.mkdir(parents=True, exist_ok=True)
    herd, model, predictions = (
        folder / name for name in ("herd", "trait.model", "predictions.csv")
    )
    data = [f"{herd}.bed", f"{herd}.csv", "--trait", "trait"]
    trait = ["--additive", 6, "--dominance", 2, "--epistatic", 1, "--heritability", 0.7]
    for command in (
        ["simulate", "--samples", 600, "--markers", 400, *trait, "--out", herd],
        ["fit", *data, "--out", model],
        ["predict", model, data[0], "--sort", "--out", predictions],
        ["cv", *data, "--out", folder / "validation"],
    ):
        words = [str(word) for word in command]
        if args.force:
            words.append("--force")
        say(f"\n$ sparsegs {shlex.join(words)}")
        dispatch(words)
    print(f"\nOpen the report: {(folder / 'validation' / 'report.html').resolve()}")


def _is_free(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
