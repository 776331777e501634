"""The models by the names that the command line gives them and their options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .files import read_model
from .joint_mixed_model import JointVarianceModel
from .mixed_model import MixedModel
from .mixed_options import BlendOptions, GBLUPOptions
from .network_options import ExtendedOptions, SparseOptions
from .options import Options

MODELS: dict[str, Any] = {
    "mixed": BlendOptions,
    "sparse": SparseOptions,
    "extended": ExtendedOptions,
    "gblup": GBLUPOptions,
}

# An option sets the parameter of its own name, or else this one.
_PARAMETERS = {
    "hidden": "hidden_additive",
    "starts": "n_starts",
    "threads": "n_jobs",
    "seed": "random_state",
    "variances_from": "variances",
}


def options_of(model: Any) -> Options:
    """The options of a model's name, of None for the default, or a copy of an estimator's."""
    if isinstance(model, Options):
        cls = next(cls for cls in MODELS.values() if isinstance(model, cls))
        return cls(**{name: getattr(model, name) for name in cls().parameters()})
    if not isinstance(model, str | None) or (model or "mixed") not in MODELS:
        raise ValueError(f"model must be an estimator or one of {', '.join(MODELS)}; got {model!r}")
    return MODELS[model or "mixed"]()


def configured(options: Options, settings: Mapping[str, Any]) -> tuple[Options, set[str]]:
    """The `options` with those `settings` that apply to them, and the names of the others."""
    if {"variances", "variances_from"} <= set(settings):
        raise ValueError("give the variances, or a model to take them from, but not both")
    own, changes, unused = options.parameters(), {}, set()
    for name, value in settings.items():
        parameter = name if name in own else _PARAMETERS.get(name)
        if parameter not in own:
            unused.add(name)
        else:
            changes[parameter] = value
    chosen: Any = replace(options, **changes)  # type: ignore[type-var]
    if "variances_from" in set(settings) - unused:
        chosen.variances = _variances_of(settings["variances_from"], chosen.is_categorical())
    return chosen, unused


def for_relationships(options: Options) -> Options:
    """The `options` for relationship matrices, which a mixed model takes as its kernels."""
    default = type(options)().parameters()
    for name, value in options.parameters().items():
        if name in ("kernels", "inputs") and value not in (default[name], "precomputed"):
            raise ValueError("--kernels and --inputs need genotypes, but relationships were given")
    return configured(options, {"kernels": "precomputed"})[0]


def _variances_of(source: Any, categorical: bool) -> Any:
    """The variances of a fitted model, or of one in a file, for a fit on the same scale."""
    model = getattr(source, "model_", source)
    model = model if hasattr(model, "kind") else read_model(source)
    if isinstance(model, JointVarianceModel):
        return model.variances
    if not isinstance(model, MixedModel):
        raise ValueError(f"{source} has no variances: it is no fitted GBLUP or MixedSparseNet")
    if categorical != (model.classes is not None):
        raise ValueError(
            "the variances of a liability are not those of a measurement: give --categorical to "
            "both the earlier fit and this one, or to neither"
        )
    return model.background.given_variances()
