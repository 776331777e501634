import os
import signal
from pathlib import Path

import joblib
import numpy as np
import pytest

import sparsegs as sg
from ridge import Ridge
from sparsegs.cli import main
from sparsegs.runtime.tasks import spread

distributed = pytest.importorskip("distributed")


class Doomed(Ridge):
    """Kills its own process in the third fit that any process starts, if given a folder."""

    def __init__(self, penalty=1.0, folder=None):
        super().__init__(penalty)
        self.folder = folder

    def _fit(self, *arguments):
        for ticket in range(3 if self.folder else 0):
            try:
                Path(self.folder, str(ticket)).touch(exist_ok=False)
            except FileExistsError:
                continue
            if ticket == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            break
        return super()._fit(*arguments)


class Parcel:
    """Counts how often each process unpacks one."""

    arrivals = 0

    def __reduce__(self):
        return unpack_parcel, ()


def unpack_parcel():
    Parcel.arrivals += 1
    return Parcel()


def count_arrivals(parcel, task):
    return parcel.arrivals


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def validate(model):
    sim = sg.simulate(80, 40, additive=8)
    table = sg.cross_validate(model, sim.genotypes, sim.phenotypes).predictions
    return table[["Doomed", "GBLUP"]].to_numpy()


def test_local_processes_give_the_one_process_result():
    with joblib.parallel_config(n_jobs=2):
        result = validate(Doomed())
    np.testing.assert_allclose(result, validate(Doomed()), atol=1e-9)


def test_shared_data_travels_to_a_worker_once(scheduler):
    with sg.cluster(scheduler):
        counts = [count for _, count, _ in spread(count_arrivals, Parcel(), range(40))]
    assert counts == [1] * 40


def test_the_commands_use_a_cluster(scheduler, tmp_path):
    herd = str(tmp_path / "herd")
    data = [f"{herd}.bed", f"{herd}.csv", "--trait", "trait,genetic_value", "--model", "gblup"]
    assert main(["simulate", "--samples", "60", "--markers", "50", "--out", herd]) == 0
    assert main(["fit", *data, "--scheduler", scheduler, "--out", f"{herd}.far"]) == 0
    assert main(["fit", *data, "--out", f"{herd}.near"]) == 0
    X = sg.read_genotypes(data[0])
    far, near = (sg.load_model(f"{herd}.trait.{place}").predict(X) for place in ("far", "near"))
    np.testing.assert_allclose(far, near, atol=1e-9)


def test_a_cluster_validates_joint_traits_with_a_pedigree(scheduler):
    sim = sg.simulate(90, 40, population="herd", additive=8, generations=3, sires=3, herds=1)
    records = sim.records.assign(a=sim.phenotypes, b=sim.phenotypes + np.sin(np.arange(90)))
    pedigree = sg.Pedigree.of(records.index, records.sire, records.dam)
    options = {"trait": ["a", "b"], "joint": True, "pedigree": pedigree, "model": "gblup"}
    near = sg.validate(records, sim.genotypes[30:], time="generation", folds=1, **options)
    with sg.cluster(scheduler):
        far = sg.validate(records, sim.genotypes[30:], time="generation", folds=1, **options)
    columns = ["correlation", "lr_dispersion"]
    assert near["b"].models == ["GBLUP", "parent average"]
    np.testing.assert_allclose(far["b"].scores[columns], near["b"].scores[columns], atol=1e-6)


def test_a_cluster_gives_the_same_result_when_a_worker_is_killed(scheduler, tmp_path):
    with sg.cluster(scheduler):
        result = validate(Doomed(folder=str(tmp_path)))
    assert (tmp_path / "2").exists()
    np.testing.assert_allclose(result, validate(Doomed()), atol=1e-9)
