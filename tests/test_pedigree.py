"""The pedigree's arithmetic against dense matrices, and how a pedigree is put together."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sparsegs as sg
from pedigree_reference import random_pedigree, relationships
from sparsegs import _core


def rows(pedigree):
    return sorted(map(tuple, pedigree.parents().to_numpy().tolist()))


@pytest.mark.parametrize(
    ("seed", "ploidy", "reach"), [(0, 2, 5), (1, 2, 90), (2, 4, 9), (3, 6, 40)]
)
def test_arithmetic_is_that_of_the_dense_matrix(seed, ploidy, reach):
    pedigree = random_pedigree(300, seed, ploidy, reach)
    dense, identity = relationships(pedigree), np.eye(300)
    assert_allclose(pedigree.diagonal, np.diag(dense), atol=1e-12)
    assert_allclose(pedigree.times(identity), dense, atol=1e-12)
    assert_allclose(pedigree.times(identity[7]), dense[7], atol=1e-12)
    assert_allclose(pedigree.inverse() @ dense, identity, atol=1e-9)
    assert pedigree.inverse().has_canonical_format
    assert_allclose(pedigree.ascend(identity), pedigree.descend(identity).T, atol=1e-12)


@pytest.mark.parametrize("share", [0, 0.02, 0.3, 1])
@pytest.mark.parametrize("shape", [(), (3,), (21,)])
def test_the_conditional_distribution_is_the_dense_one(share, shape):
    pedigree, rng = random_pedigree(400, 4, reach=80), np.random.default_rng(5)
    known, dense = rng.random(400) < share, relationships(pedigree)
    regression = dense[:, known] @ np.linalg.inv(dense[np.ix_(known, known)])
    values, right = rng.normal(size=(known.sum(), *shape)), rng.normal(size=(400, *shape))
    conditional = pedigree.given(known)
    sums, rest = conditional.split(right)
    assert_allclose(conditional.expected(values), regression @ values, atol=1e-7)
    assert_allclose(sums, regression.T @ right, atol=1e-6)
    assert_allclose(rest, (dense - regression @ dense[known]) @ right, atol=1e-6)


@pytest.mark.parametrize(("reach", "iterates"), [(3, False), (60, False), (1500, True)])
def test_the_solver_iterates_only_where_a_factor_would_fill_in(reach, iterates):
    pedigree, rng = (
        random_pedigree(min(200 * reach, 12_000), 8, reach=reach),
        np.random.default_rng(9),
    )
    unknown = rng.random(len(pedigree)) < 0.9
    block = pedigree.inverse()[unknown][:, unknown]
    solver = _core.BlockSolver(block.indptr, block.indices, block.data, 1)
    for columns in 1, 5, 19:
        truth = rng.normal(size=(unknown.sum(), columns))
        truth[:, 3:4] = 0
        one, two = block @ truth, block @ truth
        assert (0 < solver.solve(one, 1) < 40) == iterates
        solver.solve(two, 2)
        assert_allclose(one, truth, atol=1e-6)
        assert_array_equal(one, two)


def test_inbreeding_of_a_wide_pedigree_is_the_same_on_any_threads():
    rng, size = np.random.default_rng(10), 1000
    parents = rng.integers(size, size=(2, 30 * size)) + size * (np.arange(30 * size) // size - 1)
    pedigree = sg.Pedigree.of_positions(*parents.clip(-1))
    one, three = (pedigree._parents.inbreeding(2, threads) for threads in (1, 3))
    assert_array_equal(one, three)
    youngest = np.eye(len(pedigree), 20, 20 - len(pedigree))
    assert_allclose(1 + one[-20:], pedigree.times(youngest)[-20:].diagonal(), rtol=1e-12)


def test_rows_may_come_in_any_order_twice_or_not_at_all():
    pedigree = random_pedigree(200, 6)
    table = pedigree.table()
    founders = table["id"].isin(table["sire"]) & (table["generation"] == 0)
    mixed = table[~founders].sample(frac=1, random_state=0).iloc[np.r_[: (~founders).sum(), :5]]
    again = sg.Pedigree.of(mixed["id"], mixed["sire"], mixed["dam"])
    assert rows(again) == rows(pedigree)
    assert_allclose(again.inbreeding[again.find(pedigree.names)], pedigree.inbreeding)
    assert again.notes[0].endswith(": 5")
    assert f"founders: {founders.sum()} " in again.notes[1]


def test_numbers_name_individuals_as_their_text_does():
    pedigree = sg.Pedigree.of([1, 2, 3], [np.nan, 1.0, 1.0], [None, None, "2"])
    assert rows(pedigree) == [("1", None, None), ("2", "1", None), ("3", "1", "2")]
    assert_array_equal(pedigree.find([3, "1", "x"]), [2, 0, -1])


@pytest.mark.parametrize(
    ("ids", "sires", "message"),
    [
        ("dabc", "abca", "'a' is its own ancestor \\('a' < 'b' < 'c' < 'a'"),
        ("ab", "ba", "loop"),
        ("ab", "xb", "'b' is its own parent"),
        ("aba", "xxy", "'a' has two sets of parents: 'x' x unknown, and 'y' x unknown"),
        (["a", None], "xy", "row 2 .* no identifier"),
    ],
)
def test_faults_name_the_individual(ids, sires, message):
    with pytest.raises(ValueError, match=message):
        sg.Pedigree.of(list(ids), list(sires), [None] * len(ids))


def test_selfing_to_the_deepest_generation_stays_finite_and_deeper_is_refused():
    line = np.arange(-1, _core.MOST_GENERATIONS + 1)
    pedigree = sg.Pedigree.of_positions(line[:-1], line[:-1])
    assert_allclose(pedigree.inbreeding, 1 - 0.5**pedigree.generations)
    assert np.isfinite(pedigree.inverse().data).all()
    with pytest.raises(ValueError, match=r"'1002' has 1,001 generations .* the limit is 1,000"):
        sg.Pedigree.of_positions(line, line)


def test_parts_and_additions_keep_the_relationships():
    pedigree = random_pedigree(120, 7)
    dense, chosen = relationships(pedigree), np.arange(120) % 50 == 49
    assert pedigree.inbreeding.any()
    part = pedigree.take(chosen).with_founders(["new", "50", "new"])
    kept = pedigree.ancestry(chosen)
    assert_array_equal(kept, pedigree.ascend(chosen) > 0)
    assert part.names.tolist() == [*pedigree.names[kept], "new"]
    assert_allclose(part.times(np.eye(len(part)))[:-1, :-1], dense[np.ix_(kept, kept)])
    assert rows(part.merged(pedigree)) == rows(pedigree.with_founders(["new"]))


def test_merging_fills_unknown_parents_and_refuses_other_ones():
    old = sg.Pedigree.of(["a", "b"], [None, "a"], [None, None])
    new = sg.Pedigree.of(["b", "a"], [None, "s"], ["d", None])
    expected = [("a", "s", None), ("b", "a", "d"), ("d", None, None), ("s", None, None)]
    assert rows(old.merged(new)) == expected
    with pytest.raises(ValueError, match="'b' has two sets of parents"):
        old.merged(sg.Pedigree.of(["b"], ["s"], [None]))
    with pytest.raises(ValueError, match="loop"):
        old.merged(sg.Pedigree.of(["a"], ["b"], [None]))


@pytest.mark.parametrize("sires", [[0, -1], [1, -1], [-2, -1], [-1, 9], [-1]])
def test_the_core_refuses_positions_out_of_order(sires):
    with pytest.raises(ValueError, match="expected"):
        _core.Parents(sires, [-1, -1]).inbreeding(2, 1)


@pytest.mark.parametrize(("starts", "columns"), [([], []), ([0, 2], [0]), ([0, 1], [1])])
def test_the_solver_refuses_malformed_matrices(starts, columns):
    with pytest.raises(ValueError, match="square matrix"):
        _core.BlockSolver(np.array(starts), np.array(columns), np.ones(len(columns)), 1)
