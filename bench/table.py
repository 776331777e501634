"""From runs to a row of results, and from rows to Markdown."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from .spec import Case, Figures, Run, Target

_BRIEF_COLUMNS = "case | job | through | time | peak MB | accuracy | fastest peer | ratio"
SHOWN = {
    "Across environments": ["joint/wheat", "joint/maize_drops"],
    "The main jobs": [
        *("herd/mixed", "herd/gblup", "mixed/mice", "gblup/mice", "sparse/20k", "fixed/f2"),
        *("single-step/mixed", "pedigree/small", "joint/sommer", "joint/herd", "crosses/command"),
        *("predict/mixed", "predict/command", "grm/medium", "read/bed", "read/vcf-large"),
    ],
    "Scale": [
        *("scale/sparse-large", "scale/gblup-large", "scale/mixed-large"),
        *("pedigree/large", "single-step/country", "joint/environments"),
    ],
}
RECORDED = {
    "gblup": "GBLUP",
    "bayesb": "BayesB",
    "bayesr": "BayesR",
    "lightgbm": "LightGBM",
    "rkhs": "RKHS",
}


def evaluate(case: Case, measure: Callable[[Run], Figures]) -> Figures:
    """The case's row. Where sparsegs' own run gives no figures, the peers are not started."""
    own = measure(case.run)
    job = ", ".join(str(part) for part in (case.title, case.run.problem) if part)
    row: Figures = {"job": job, "through": case.run.tool, "threads": case.run.threads} | _kept(own)
    if "seconds" not in own:
        return row
    row["peers"] = {peer.tool: _kept(measure(peer)) for peer in case.peers}
    if times := {tool: its["seconds"] for tool, its in row["peers"].items() if "seconds" in its}:
        row["fastest peer"] = min(times, key=times.__getitem__)
        row["ratio"] = min(times.values()) / own["seconds"]
    return row | {"targets": [_verdict(target, own, measure) for target in case.targets]}


def _kept(figures: Figures) -> Figures:
    return {name: value for name, value in figures.items() if name != "predictions"}


def _verdict(target: Target, own: Figures, measure: Callable[[Run], Figures]) -> Figures:
    least, most = target.least, target.most
    bounds = [f"{sign} {at:g}" for sign, at in [("≥", least), ("≤", most)] if at is not None]
    verdict = {"label": target.label, "bound": ", ".join(bounds)}
    other = measure(target.other) if target.other else own
    if "seconds" not in other:
        return verdict | other
    value = target.measure(own, other)
    met = (least is None or value >= least) and (most is None or value <= most)
    return verdict | {"value": value, "met": met}


def causes(row: Figures, kind: str) -> list[str]:
    """What is "missing" or has "failed" in any of the row's runs."""
    parts = [row, *row.get("peers", {}).values(), *row.get("targets", [])]
    return list(dict.fromkeys(part[kind] for part in parts if kind in part))


def status(name: str, row: Figures) -> str:
    """A line without figures, since those of a quick run mean nothing."""
    state = "failed" if causes(row, "failed") else "ran" if "seconds" in row else "skipped"
    return f"{name}: {state}" + "".join(f", missing {need}" for need in causes(row, "missing"))


def line(name: str, row: Figures) -> str:
    """The row with its targets; those not met are in bold."""
    if "seconds" not in row:
        return _line([f"`{name}`", row["job"], row["through"], _absence(row), *[""] * 5])
    return _line([*_brief(name, row), "<br>".join(map(_target, row["targets"]))])


def markdown(results: Figures) -> str:
    """The page's part of the results: the traits, the rows of `SHOWN`, and where a peer wins."""
    rows = results["cases"]
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    parts = [
        f"Measured on {results['machine']}. Versions: {versions}.",
        "## Accuracy on real traits",
    ]
    by_traits: dict[tuple[str, ...], dict[str, Figures]] = {}
    for name, row in rows.items():
        if "traits" in row and name.endswith("/mixed"):
            by_traits.setdefault(tuple(row["traits"]), {})[name] = row["traits"]
    parts += map(_by_trait, by_traits.values())
    beaten = [name for name, row in rows.items() if row.get("ratio", 1) < 1]
    for heading, names in (SHOWN | {"Where a peer is faster": beaten}).items():
        briefs = (_brief(name, rows[name]) for name in names if name in rows)
        parts += [f"## {heading}", grid(_BRIEF_COLUMNS.split(" | "), briefs)]
    return "\n\n".join(parts)


def _brief(name: str, row: Figures) -> list[str]:
    peer = ratio = ""
    if tool := row.get("fastest peer"):
        its = row["peers"][tool]
        facts = [_time(its["seconds"]), f"{its['megabytes']:,.0f} MB", _accuracy(its)]
        peer, ratio = f"{tool}: {', '.join(filter(None, facts))}", f"{_number(row['ratio'], 3)}x"
    measured = [_time(row["seconds"]), f"{row['megabytes']:,.0f}", _accuracy(row)]
    return [f"`{name}`", row["job"], row["through"], *measured, peer, ratio]


def _by_trait(models: dict[str, Figures]) -> str:
    """The scores of cases that share their traits, beside the peers' recorded ones."""
    recorded = next(iter(models.values()))
    tools = [key for key in RECORDED if key in next(iter(recorded.values()))]
    scores = {
        trait: [peers[key] for key in tools] + [own[trait]["r"] for own in models.values()]
        for trait, peers in recorded.items()
    }
    scores["mean"] = [sum(part) / len(part) for part in zip(*scores.values(), strict=True)]
    names = [*(f"{RECORDED[key]} (recorded)" for key in tools), *["sparsegs"] * len(models)]
    rows = ([trait, *(f"{r:.3f}" for r in row)] for trait, row in scores.items())
    return grid(["trait", *names], rows)


def header(names: list[str]) -> list[str]:
    return [_line(names), "|---" * len(names) + "|"]


def grid(names: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join([*header(names), *map(_line, rows)])


def fill(page: Path, name: str, text: str) -> None:
    """Replace what stands between the page's comments `<!-- name -->` and `<!-- end -->`."""
    block = re.compile(rf"(<!-- {name} -->).*?(?=<!-- end -->)", re.DOTALL)
    filled, count = block.subn(lambda m: f"{m[1]}\n\n{text}\n\n", page.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{page} must have one block <!-- {name} --> ... <!-- end -->")
    page.write_text(filled, "utf-8")


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _absence(figures: Figures) -> str:
    return f"missing: {figures['missing']}" if "missing" in figures else "failed"


def _target(verdict: Figures) -> str:
    if "value" not in verdict:
        return f"{verdict['label']} ({verdict['bound']}): {_absence(verdict)}"
    text = f"{verdict['label']} {_number(verdict['value'], 4)} ({verdict['bound']})"
    return text if verdict["met"] else f"**{text}, not met**"


def _accuracy(figures: Figures) -> str:
    forms = {"r": "r {:.3f}", "objective": "F {:.6g}", "deviation": "within {:.0e}"}
    return ", ".join(form.format(figures[name]) for name, form in forms.items() if name in figures)


def _number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if math.isfinite(value) and value >= 100 else f"{value:.{digits}g}"


def _time(seconds: float) -> str:
    return f"{_number(seconds, 3)} s" if seconds >= 1 else f"{_number(1000 * seconds, 3)} ms"
