import io
import sys
import time

import pytest

import sparsegs as sg
from sparsegs.runtime import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def wait_for(text, stream):
    deadline = time.monotonic() + 30
    while text not in stream.getvalue():
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.01)


def test_a_terminal_shows_nested_stages_of_long_jobs_only(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 600)
    with progress.shown("Fitting"):
        pass
    assert not terminal.getvalue()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.01)
    with progress.shown("Fitting"), progress.stage("outer"), progress.shown("Inner", False):
        for letter in progress.counted("abc", "step"):
            if letter == "b":
                wait_for("], outer, step 2", terminal)
                break
        assert progress._stages.get() == ["outer"]
    assert "Inner" not in terminal.getvalue()
    assert not terminal.getvalue().rstrip("\r").rsplit("\r")[-1].strip()


@pytest.mark.parametrize(("stream", "verbose"), [(io.StringIO, "auto"), (Terminal, False)])
def test_logs_and_quiet_fits_get_nothing(monkeypatch, stream, verbose):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.shown("Fitting", verbose), progress.shown("Inner", True):
        pass
    assert not sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (sg.GBLUP(form="large"), ["REML step 1", "solver iteration 1"]),
        (sg.MixedSparseNet(), ["marker mixture after 10 sweeps", "network at penalty 1"]),
    ],
)
def test_each_part_of_a_fit_names_its_work(model, expected):
    seen = []

    class Recording(list):
        def __setitem__(self, where, names):
            seen.extend(names)
            super().__setitem__(where, names)

    trait = sg.simulate(120, 200)
    token = progress._stages.set(Recording())
    try:
        model.fit(trait.genotypes, trait.phenotypes)
    finally:
        progress._stages.reset(token)
    assert [name for name in expected if not any(s.startswith(name) for s in seen)] == []


def test_gblup_can_be_verbose(capsys):
    trait = sg.simulate(60, 50)
    sg.GBLUP(verbose=True).fit(trait.genotypes, trait.phenotypes)
    assert "Fitting GBLUP" in capsys.readouterr().err
