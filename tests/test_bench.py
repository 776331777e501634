"""The benchmark harness keeps its books right. Nothing here depends on a timing."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest

from bench import calibration, table
from bench.cases import all_cases, case
from bench.runner import Runner
from bench.spec import Run, faster, figure
from bench.tools import Tools

OURS, SLOW, FAST, ABSENT = (Run(tool, "", None) for tool in ("Python", "slow", "fast", "absent"))
FIGURES = {
    "Python": {"seconds": 2.0, "megabytes": 10.0, "r": 0.5},
    "slow": {"seconds": 50.0, "megabytes": 20.0},
    "fast": {"seconds": 3.0, "megabytes": 30.0},
    "absent": {"missing": "absent"},
}


def test_a_row_compares_with_the_fastest_peer_and_judges_each_target():
    both = case("a/b", "job", OURS, SLOW, FAST, ABSENT, faster(SLOW, 25), figure("r", most=0.4))
    row = table.evaluate(both, lambda run: FIGURES[run.tool])
    assert (row["fastest peer"], row["ratio"]) == ("fast", 1.5)
    assert {target["label"]: target.get("met") for target in row["targets"]} == {
        "speed over fast": False,
        "speed over absent": None,
        "speed over slow": True,
        "r": False,
    }
    assert table.line("a/b", row).count("not met") == 2
    assert table.status("a/b", row) == "a/b: ran, missing absent"


def test_case_names_are_unique():
    names = [each.name for each in all_cases()]
    assert len(names) == len(set(names))


def test_a_command_runs_once_and_reports_failure_or_absence(tmp_path):
    runner = Runner(Tools(tmp_path, tmp_path, "", sys.executable), tmp_path, quick=True)
    counter = tmp_path / "count"
    append = Run("x", ("{python}", "-c", f"open({str(counter)!r}, 'a').write('x')"), None)
    assert runner.measure(append) == runner.measure(append)
    assert counter.read_text() == "x"
    assert "cause" in runner.measure(Run("x", ("{python}", "-c", "exit('cause')"), None))["failed"]
    assert runner.measure(Run("x", "", None, needs=("data",))) == {"missing": "data"}


def test_filling_a_page_replaces_only_its_block(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("top\n<!-- a -->\n<!-- end -->\n<!-- b -->\n<!-- end -->\n")
    table.fill(page, "a", "old")
    table.fill(page, "a", r"new \1")
    assert (
        page.read_text() == "top\n<!-- a -->\n\nnew \\1\n\n<!-- end -->\n<!-- b -->\n<!-- end -->\n"
    )
    with pytest.raises(ValueError, match="one block"):
        table.fill(page, "c", "")


@pytest.mark.parametrize(
    ("bounds", "met"), [((0.4, 0.6), True), ((0.6, 1), False), ((0, 0.4), False)]
)
def test_a_target_may_have_two_bounds(bounds, met):
    row = table.evaluate(
        case("a", "job", OURS, figure("r", *bounds)), lambda run: FIGURES[run.tool]
    )
    (target,) = row["targets"]
    assert (target["met"], target["bound"]) == (met, "≥ {}, ≤ {}".format(*bounds))


def test_the_page_has_the_traits_the_main_rows_and_every_row_that_a_peer_wins():
    row = {"job": "job", "through": "Python", "targets": []} | FIGURES["Python"]
    cases = {
        "a/mixed": row | {"traits": {"milk": {"bayesb": 0.1, "r": 0.2}}},
        "herd/mixed": row,
        "lost": row | {"peers": FIGURES, "fastest peer": "fast", "ratio": 0.5},
        "other": row,
    }
    page = table.markdown({"machine": "m", "versions": {}, "cases": cases})
    assert {"| trait | BayesB (recorded) | sparsegs |", "| milk | 0.100 | 0.200 |"} <= set(
        page.splitlines()
    )
    assert [f"`{name}`" in page for name in ("herd/mixed", "lost", "other")] == [True, True, False]
    assert {*itertools.chain(*table.SHOWN.values())} <= {each.name for each in all_cases()}


def test_calibration_finds_a_biased_variance_and_a_narrow_error():
    rng, terms = np.random.default_rng(0), np.tile(["right", "biased", "narrow"], 4000)
    values = 2 + rng.normal(0, 0.1, len(terms)) + 0.2 * (terms == "biased")
    errors = np.where(terms == "narrow", 0.1 / 1.96, 0.1)
    components = pd.DataFrame({"value": values, "error": errors, "true": 2.0}, terms)
    found = pd.DataFrame(calibration.variance_figures(components)["variances"])
    assert found.loc["bias", ["right", "biased"]].tolist() == pytest.approx([0, 0.1], abs=0.003)
    coverage = found.loc["coverage", ["right", "narrow"]]
    assert coverage.tolist() == pytest.approx([0.95, 0.683], abs=0.02)


@pytest.mark.parametrize(("inflation", "stated", "excess"), [(1, 0.4, 0), (2, 0.7, 0.7)])
def test_calibration_finds_inflated_values_and_reliabilities(inflation, stated, excess):
    rng, rows = np.random.default_rng(0), np.arange(200_000)
    known, unknown = rng.normal(0, np.sqrt([[0.4], [0.6]]), (2, len(rows)))
    truth = {"value": known + unknown, "variance": 1, "candidate": rows % 2 == 0, "herd": rows % 5}
    values = pd.DataFrame(truth | {"breeding_value": inflation * known, "reliability": stated})
    found = calibration.value_figures(values)
    assert found["slope"] == pytest.approx(1 / inflation, abs=0.02)
    assert found["reliability minus realised"] == pytest.approx(excess, abs=0.02)
    assert found["reliability minus squared accuracy"] == pytest.approx(stated - 0.4, abs=0.02)
