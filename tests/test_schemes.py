import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsegs.validation.schemes import make_scheme

LINES, ENVIRONMENTS = np.divmod(np.arange(240), 4)


def splits(scheme):
    return [scheme.split(*key) for key in scheme.splits()]


@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from(["plain", "groups", "time"]))
def test_no_individual_is_in_both_parts(seed, count, kind):
    rng = np.random.default_rng(seed)
    individuals, labels = pd.factorize(rng.integers(250, size=120))[0], rng.integers(7, size=120)
    testable = individuals % 5 > 0
    columns = {} if kind == "plain" else {kind: labels}
    parts = splits(make_scheme(individuals, count, testable=testable, **columns))
    for training, test in parts:
        assert testable[test].all()
        assert not set(individuals[training]) & set(individuals[test])
        if kind == "plain":
            assert set(np.flatnonzero(~testable)) <= set(training)
        if kind == "groups":
            assert not set(labels[training]) & set(labels[test])
        if kind == "time":
            assert labels[training].max() < labels[test].min()
    if kind != "time":
        assert sorted(np.concatenate([test for _, test in parts])) == [*np.flatnonzero(testable)]


@pytest.mark.parametrize("periods", [["9", "10", "11"], ["2019-12-31", "2020-02-01", "2020-10-01"]])
def test_time_is_ordered_by_value(periods):
    scheme = make_scheme(np.arange(30), time=np.repeat(periods[::-1], 10))
    assert scheme.names == periods[1:]
    assert scheme.split(0, 0)[0].tolist() == list(range(20, 30))


def test_periods_without_genotypes_only_train():
    years = np.repeat([1, 2, 3, 4], 10)
    ((training, test),) = splits(make_scheme(np.arange(40), time=years, testable=years % 2 == 0))
    assert (set(years[training]), set(years[test])) == ({1, 2, 3}, {4})


@pytest.mark.parametrize("kind", ["groups", "time"])
def test_a_trial_keeps_its_lines_on_both_sides(kind):
    for training, test in splits(make_scheme(LINES, **{kind: ENVIRONMENTS})):
        assert set(LINES[training]) == set(LINES[test]) == set(LINES)
        assert not set(ENVIRONMENTS[training]) & set(ENVIRONMENTS[test])
    with pytest.raises(ValueError, match="--test all"):
        make_scheme(LINES, test="new", **{kind: ENVIRONMENTS})


def test_cows_are_tested_in_their_first_lactation_unless_all_are_asked_for():
    years = LINES // 20 + ENVIRONMENTS
    for test, count in (None, 40), ("all", 220):
        scheme = make_scheme(LINES, time=years, test=test)
        assert sum(len(tested) for _, tested in splits(scheme)) == count
        assert ("180 records of known individuals" in scheme.description) == (test is None)


def test_sparse_testing_hides_each_line_in_one_environment_at_a_time():
    lines, environments = np.tile(LINES, 2), np.tile(ENVIRONMENTS, 2)
    scheme = make_scheme(lines, 4, repeats=2, sparse_testing=environments)
    for training, test in splits(scheme):
        assert np.bincount(lines[test]).tolist() == [2] * 60
        assert not set((4 * lines + environments)[training]) & set((4 * lines + environments)[test])
    assert (scheme.folds[0] != scheme.folds[1]).any()


def test_given_folds_are_obeyed_where_they_divide_a_line():
    with pytest.warns(UserWarning, match="60 individuals have records in several"):
        scheme = make_scheme(LINES, folds=ENVIRONMENTS)
    for fold, (training, test) in enumerate(splits(scheme)):
        assert test.tolist() == np.flatnonzero(fold == ENVIRONMENTS).tolist()
        assert len(training) == 180
