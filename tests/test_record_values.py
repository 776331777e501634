import numpy as np
import pytest

import sparsegs as sg
from sparsegs.data.training import Observations
from sparsegs.models.catalogue import options_of


@pytest.fixture(scope="module")
def sim():
    return sg.simulate(80, 40, additive=8, heritability=0.8)


@pytest.mark.parametrize("kind", ["gblup", "sparse", "extended"])
def test_records_get_the_values_of_their_rows(sim, kind):
    X, rows = sim.genotypes, np.array([70, 3, 70, 79])
    everyone = Observations.of(X, sim.phenotypes)
    model = options_of(kind).fit_model(X, everyone.take(np.arange(60)))
    table = model.record_values(X, everyone.take(rows))
    assert table.prediction.to_numpy() == pytest.approx(model.predict(X)[rows])
    assert table.breeding_value.to_numpy() == pytest.approx(model.breeding_values(X)[rows])


def test_records_without_genotypes_are_known_by_name(sim):
    X, y = sim.genotypes, np.r_[sim.phenotypes, 9 + np.arange(6) / 10, 0]
    names = np.array([*X.samples, *["check"] * 6, "stranger"], object)
    everyone = Observations(np.r_[:80, [-1] * 7], names, y)
    model = options_of("gblup").fit_model(X, everyone.take(np.arange(86)))
    table = model.record_values(X, everyone.take(np.array([85, 86])))
    listed = model.values(X, ungenotyped=True).set_index("id")
    assert table.iloc[0].tolist() == listed.loc["check", table.columns].tolist()
    assert table.iloc[1].tolist() == [model.phenotype_mean_, 0]
