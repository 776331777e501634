"""Binary formats, several files at once, and files as other programs publish them."""

import shutil
import subprocess
import sys

import numpy as np
import pgenlib
import pytest
import pyzstd
from numpy.testing import assert_array_equal

from genotype_files import assert_same_calls, population, write, write_format
from sparsegs import Genotypes, read_genotypes, read_relationships, write_bed
from sparsegs.data.alignment import align
from sparsegs.io import plink


@pytest.fixture
def bed(tmp_path):
    return write_bed(population(14, 80), tmp_path / "herd")[0]


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def test_the_coding_of_plinks_manual(tmp_path):
    (tmp_path / "a.bed").write_bytes(bytes([0x6C, 0x1B, 1, 0b11_10_01_00]))
    write(tmp_path / "a.bim", [[1, "m", 0, 5, "G", "A"]])
    write(tmp_path / "a.fam", [[0, name, 0, 0, 0, -9] for name in "wxyz"])
    assert_array_equal(np.asarray(read_genotypes(tmp_path / "a")).T, [[2, np.nan, 1, 0]])


@pytest.mark.parametrize("mapped", [False, True])
def test_bed_round_trip(bed, monkeypatch, mapped):
    monkeypatch.setattr(plink, "MAPPED_BYTES", 1 if mapped else 1 << 20)
    geno = read_genotypes(bed)
    assert isinstance(geno.packed.base, np.memmap) == mapped
    assert_same_calls(geno, population(14, 80))
    assert geno.marker_map == population(14, 80).marker_map


def test_bed_with_a_row_for_each_individual(bed):
    geno = read_genotypes(bed)
    bed.write_bytes(b"\x6c\x1b\x00" + Genotypes(np.asarray(geno).T).packed.tobytes())
    assert_same_calls(read_genotypes(bed), geno)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\t", b"  "),
        lambda data: data.replace(b"\t", b" ", 9),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n",
        lambda data: data.replace(b"0\t-9", b"NA\tNA\t1.5").replace(b"\t100\t", b"\t1e+02\t"),
    ],
)
def test_bim_and_fam_as_other_programs_write_them(bed, change):
    expected = read_genotypes(bed)
    for suffix in (".bim", ".fam"):
        edit(bed.with_suffix(suffix), change)
    assert_same_calls(read_genotypes(bed), expected)
    assert read_genotypes(bed).marker_map == expected.marker_map


def test_names_with_spaces_between_tabs_stay_whole(bed):
    edit(bed.with_suffix(".fam"), lambda data: data.replace(b"cow", b"cow no "))
    assert read_genotypes(bed).samples[-1] == "cow no 3"


def without_lines(count):
    return lambda data: b"".join(data.splitlines(True)[:-count])


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".bed", lambda data: data[:-1], "has 322 bytes.* need 323"),
        (".bed", lambda data: b"chr1\t1\t5\n", "not a PLINK .bed"),
        (".fam", without_lines(2), "12 individuals"),
        (".fam", without_lines(1), "holds calls of more"),
        (".fam", lambda data: data + b"0 extra 0 0 0 -9\n", "'extra', has only padding"),
        (".fam", lambda data: data.replace(b"cow1", b"cow2"), "'cow2' occurs 2 times"),
        (".fam", lambda data: data.replace(b"0\tcow1", b"1\tcow2"), "'cow2'.*--family-ids"),
        (".fam", lambda data: b"", "herd.fam"),
        (".bim", without_lines(1), "79 markers"),
        (".bim", lambda data: data.replace(b"rs_7\t", b""), "line 8 has 5 fields"),
    ],
)
def test_damaged_file_sets(bed, suffix, change, message):
    edit(bed.with_suffix(suffix), change)
    with pytest.raises(ValueError, match=message):
        read_genotypes(bed)


def test_family_ids(bed):
    edit(bed.with_suffix(".fam"), lambda data: data.replace(b"0\tcow1", b"1\tcow2"))
    assert list(read_genotypes(bed, family_ids=True).samples[11:13]) == ["1_cow2", "0_cow2"]


@pytest.mark.parametrize("scale", [1, 0.75])
def test_pgen(tmp_path, scale):
    geno = population()
    counts = scale * np.asarray(geno, np.float32)
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 13, 21, dosage_present=True) as writer:
        writer.append_dosages_batch(np.ascontiguousarray(np.nan_to_num(counts.T, nan=-9)))
    write_format(tmp_path / "a.pvar", geno, "vcf")
    write(tmp_path / "a.psam", [["#IID", "SEX"], *([name, "NA"] for name in geno.samples)], "\t")
    found = read_genotypes(tmp_path / "a.pgen")
    assert_same_calls(found, Genotypes(counts, geno.samples))
    assert (found.marker_map, found.dosages is None) == (geno.marker_map, scale == 1)
    edit(tmp_path / "a.pvar", pyzstd.compress)
    (tmp_path / "a.pvar").rename(tmp_path / "a.pvar.zst")
    assert read_genotypes(tmp_path / "a").marker_map == geno.marker_map
    edit(tmp_path / "a.psam", without_lines(1))
    with pytest.raises(ValueError, match=r"does not match a\.psam"):
        read_genotypes(tmp_path / "a.pgen")


@pytest.mark.parametrize(("suffix", "module"), [("pgen", "pgenlib"), ("xlsx", "openpyxl")])
def test_a_missing_extra_names_its_install_command(monkeypatch, suffix, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{suffix}\]'"):
        read_genotypes(f"a.{suffix}")


@pytest.mark.parametrize(
    ("program", "arguments", "name"),
    [
        ("plink1.9", "--make-bed", "out.bed"),
        ("plink1.9", "--recode A", "out.raw"),
        ("plink1.9", "--recode AD include-alt", "out.raw"),
        ("plink2", "--export A", "out.raw"),
        ("plink2", "--export Av", "out.traw"),
        ("plink2", "--export vcf bgz", "out.vcf.gz"),
        ("plink2", "--export bcf", "out.bcf"),
        ("plink2", "--make-pgen", "out.pgen"),
        ("plink2", "--make-pgen vzs", "out.pvar.zst"),
        ("plink2", "--make-bpgen", "out"),
        ("plink1.9", "--recode", "out.ped"),
        ("plink1.9", "--recode compound-genotypes tab", "out"),
    ],
)
def test_files_rewritten_by_plink_align_to_the_original(shared, tmp_path, program, arguments, name):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    geno = read_genotypes(shared / "data/mice.bed")[:101, :500]
    write_bed(geno, tmp_path / "in")
    command = f"{program} --bfile in {arguments} --memory 640 --threads 1 --out out"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    aligned, report = align(
        read_genotypes(tmp_path / name), geno.marker_map, geno.means(), np.ones(500)
    )
    assert_array_equal(np.asarray(aligned), np.asarray(geno))
    assert report.absent == 0


def test_published_files(shared):
    plants = shared / "files/plink_arabidopsis"
    beds, raws = (read_genotypes(sorted(plants.glob(kind))) for kind in ("*.bed", "*.raw"))
    assert_same_calls(raws, beds)
    assert_array_equal(raws.markers, beds.markers)
    assert_array_equal(raws.marker_map.counted_alleles, beds.marker_map.counted_alleles)

    hapmap = read_genotypes(shared / "files/tassel_maize/mdp_genotype.hmp.txt")
    assert hapmap.shape == (281, 3092)
    assert [note.split()[-1] for note in hapmap.notes] == ["47", "1"]  # relabelled, skipped
    vcf = read_genotypes(shared / "files/tassel_maize/maize_chr9_10thin40000.recode.vcf")
    assert 1 - vcf.call_rates().mean() == pytest.approx(0.58, abs=0.01)

    assert read_genotypes(shared / "files/blupf90_tutorial/snp6.txt").shape == (15, 100)
    path = shared / "files/blupf90_tutorial/snpqc1.txt"
    fives = sum(calls.count("5") for calls in path.read_text().split()[1::2])
    assert np.isnan(np.asarray(read_genotypes(path))).sum() == fives
    assert read_relationships(shared / "data/jersey_G.csv").iloc[0, 1] == 0.71424251
