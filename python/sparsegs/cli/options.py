"""The options with which `fit` and `cv` choose a model, and say where it runs."""

import argparse
import ast
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from . import importing

MODELS = ("mixed", "sparse", "extended", "gblup")

_OPTIONS = (
    *("hidden", "hidden_dominance", "l1", "l2", "starts", "inputs", "kernels", "form"),
    *("variances", "variances_from", "keep_outliers", "keep_parents", "impute", "threads", "seed"),
    *("categorical", "order"),
)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, got {text!r}")
    return int(text)


def seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"expected a whole number below 2^32, got {text!r}")
    return int(text)


def _layers(text: str) -> tuple[int, ...]:
    return tuple(positive(width.strip()) for width in text.split(","))


def _penalty(text: str) -> str | float | tuple[float, ...]:
    try:
        values = () if text == "cv" else tuple(map(float, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected cv or numbers, got {text!r}") from None
    return values[0] if len(values) == 1 else values or text


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def add_model_arguments(parser: argparse.ArgumentParser, compare: bool = False) -> None:
    """Adds the model's options. With `compare`, --model and --hidden may be repeated."""
    add = parser.add_argument_group("model options").add_argument
    again = "; repeat to compare" if compare else ""
    add("--model", choices=MODELS, action="append", help=f"default: mixed{again}")
    add("--hidden", type=_layers, action="append", metavar="5,5", help=f"neurons a layer{again}")
    add("--hidden-dominance", type=_layers, metavar="5,5", help="of the extended model")
    add("--l1", type=_penalty, help="a number, one for each layer, or cv to tune it (default)")
    add("--l2", type=float, help="the ridge penalty")
    add("--starts", type=positive, metavar="N", help="average this many networks")
    add("--inputs", choices=("markers", "relationships"), help="of a network (default: markers)")
    add(
        "--kernels",
        type=lambda text: tuple(text.split(",")),
        metavar="A,B",
        help="of additive, balanced, dominance, gaussian and sharp_gaussian",
    )
    add("--form", choices=("auto", "exact", "large"), help="of the mixed model (default: by size)")
    add("--variances", metavar="TERM=V,...", help="as in additive=0.3,litter=0.1,residual=0.6")
    add("--variances-from", metavar="MODEL", help="take the variances of an earlier fit")
    add("--categorical", action="store_const", const=True, help="a threshold model, for scores")
    add("--order", metavar="R,MR,S", help="the same, for text: its classes from the lowest")
    add("--keep-outliers", action="store_const", const=True, help="fit gross outliers too")
    add("--keep-parents", action="store_const", const=True, help="though genotypes rule them out")
    add(
        "--no-impute",
        dest="impute",
        action="store_const",
        const=False,
        help="let missing calls stand at the training mean",
    )
    add("--seed", type=seed, default=0, metavar="N", help="random seed (default: 0)")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any other parameter of the Python estimator",
    )
    add = parser.add_argument_group("computing options").add_argument
    add("--threads", type=positive, metavar="N", help="for each fit (default: all allowed)")
    add("--workers", type=positive, metavar="N", help="run fits side by side in N processes")
    add("--scheduler", metavar="ADDRESS", help="run fits on this Dask cluster")


def build_models(args: argparse.Namespace) -> dict[str, Any]:
    """The options of the models asked for, by name. One that none of them has is an error."""
    with importing():
        from ..models.catalogue import configured, options_of

    kinds = list(dict.fromkeys(args.model or ["mixed"]))
    given = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    flags = {name: f"--{name.replace('_', '-')}" for name in given}
    flags |= {name: f"--set {name}" for name, _ in args.set}
    models, unused = {}, set(flags)
    for kind in kinds:
        for hidden in args.hidden or [None]:
            settings = given | ({"hidden": hidden} if hidden else {}) | dict(args.set)
            model, others = configured(options_of(kind), settings)
            unused &= others
            shown = hidden and len(args.hidden) > 1 and kind != "gblup"
            models[model.kind + (f"({','.join(map(str, hidden))})" if shown else "")] = model
    if unused:
        raise ValueError(f"{flags[min(unused)]} does not apply to --model {' or '.join(kinds)}")
    plain = [model.kind for model in models.values() if not model.has_background]
    for name in ("random", "pedigree", "joint", "environment", "categorical", "order"):
        if plain and getattr(args, name):
            raise ValueError(f"--{name} needs --model mixed or gblup: {plain[0]} has no variances")
    if args.keep_parents and not args.pedigree:
        raise ValueError("--keep-parents needs --pedigree")
    return models


@contextmanager
def computing(args: argparse.Namespace) -> Iterator[None]:
    """Apply --threads, --workers and --scheduler."""
    from threadpoolctl import threadpool_limits

    from ..runtime.tasks import cluster

    if args.workers and args.scheduler:
        raise ValueError("--workers and --scheduler exclude each other")
    spread = cluster(args.scheduler, args.workers) if args.workers or args.scheduler else None
    with threadpool_limits(args.threads), spread or nullcontext():
        yield
