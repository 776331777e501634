"""The rows for evaluations with a pedigree."""

from collections.abc import Iterator

from .runs import fit_command
from .spec import Case, Problem, Run, faster, figure, lead, ratio

PROGRAMME = Problem("programme", 9000, 10_000)
COUNTRY, TENTH = Problem("country", 100_000, 50_000), Problem("country", 10_000, 50_000)
_OPTIONS = "--pedigree {problem}/pedigree.csv --factors hys,sex --values {out}/values.csv"
_GIVEN = f"{_OPTIONS} --variances additive=0.3,residual=0.7"


def single_step() -> Iterator[Case]:
    words = ("{rscript}", "{bench}/peer_ssbrm.R", "{problem}", "{out}")
    ssbrm = Run("hibayes's ssbrm", words, PROGRAMME, 200, file="train.f32", needs=("R:hibayes",))
    targets = faster(ssbrm, 20), lead("r", ssbrm, "ssbrm's", least=0)
    run = fit_command("mixed", PROGRAMME, 6, _OPTIONS)
    yield Case("single-step/mixed", "single-step MixedSparseNet", run, (ssbrm,), targets)

    tenth, run = fit_command("gblup", TENTH, 20, _GIVEN), fit_command("gblup", COUNTRY, 300, _GIVEN)
    title = "single-step GBLUP of 2 million animals at given variances, with reliabilities"
    targets = ratio("seconds", tenth, "a tenth's", 13), figure("megabytes", most=6000)
    yield Case("single-step/country", title, run, (), targets)
