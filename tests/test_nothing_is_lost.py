"""A result replaces only an empty file or an earlier result of its kind, unless it is forced."""

import sys
from pathlib import Path

import pytest

from genotype_files import population, table_rows, write
from sparsegs import write_bed
from sparsegs.cli import main

SIMULATE = "simulate --samples 40 --markers 30 --additive 5 --out"
FIT = "fit sim.bed sim.csv --trait trait --model gblup"
TABLES = ("effects", "fixed-effects", "components", "values")
# Each command, with one of the files that it writes.
COMMANDS = {
    f"{SIMULATE} new": "new.csv",
    f"{SIMULATE} new.bed": "new.bim",
    f"{SIMULATE} new --population herd --sires 2 --generations 2": "new.fam",
    "convert sim.bed --out new": "new.fam",
    **{f"{FIT} --out m --{kind} new.csv": "new.csv" for kind in TABLES},
    f"{FIT} --out new": "new",
    f"{FIT} --out m --report new.html": "new.html",
    f"cv {FIT[4:]} --out new": "new/scores.csv",
    "predict model sim.bed --out new.xlsx": "new.xlsx",
    "predict model sim.bed --out new.csv.gz": "new.csv.gz",
    "qc sim.bed --out new": "new/markers.csv",
    "grm sim.bed --out new": "new.grm.bin",
    "grm sim.bed --out new.tsv": "new.tsv",
    "grm herd.bed --training herd.bed --out new.xlsx": "new.xlsx",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_command(line, status=0):
        code = main(line.split())
        printed = "".join(capsys.readouterr())
        assert code == status, printed
        return printed

    monkeypatch.chdir(tmp_path)
    run_command(f"{SIMULATE} sim")
    run_command(f"{FIT} --out model")
    write_bed(population(), "herd")
    return run_command


@pytest.mark.parametrize("command", COMMANDS)
def test_only_results_are_replaced_without_force(run, command):
    path = Path(COMMANDS[command])
    path.parent.mkdir(exist_ok=True)
    records = write(path, [["id", "milk", "rank"], ["a", 1.5, 1]], ",").read_bytes()
    assert "--force" in run(command, 1)
    assert path.read_bytes() == records
    run(f"{command} --force")
    assert path.read_bytes() != records
    run(command)


def test_an_empty_file_is_replaced_but_an_input_never(run):
    Path("new.csv").touch()
    run(f"{SIMULATE} new")
    assert "would overwrite the input" in run("convert sim.bed --out sim --force", 1)


def test_a_result_spares_one_of_another_kind(run):
    run(f"{FIT} --out m --effects effects.csv")
    for name in ("effects.csv", "m", "sim.csv"):
        assert "--force" in run(f"predict model sim.bed --out {name}", 1)


def test_a_missing_extra_is_reported_before_the_fit(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "pip install '.[xlsx]'" in run(f"{FIT} --out m --effects effects.xlsx", 1)
    assert not Path("m").exists()


def test_a_simulation_spares_real_genotypes_beside_its_old_records(run):
    run("convert herd.bed --out sim")
    assert "sim.bed exists" in run(f"{SIMULATE} sim", 1)


def test_relationships_spare_a_table_of_genotypes(run):
    write(Path("geno.csv"), table_rows(population(missing=0), lowest=-1), ",")
    assert "geno.csv exists" in run("grm sim.bed --out geno.csv", 1)
