"""BCF files written by htslib give what their VCF gives, and damaged ones are refused."""

import gzip
import re
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from genotype_files import assert_same_calls, population, to_bcf, vcf_header, write, write_format
from sparsegs import read_genotypes
from sparsegs.io import rows

PLAIN = ["0/0", "0/1", "1|0", "1|1", "./.", "./1"]
CALLS = [PLAIN, PLAIN, [*PLAIN, "0", "1", "."], ["0/0"], ["0/1/1", "0/0/0/0/1/1", "1/1", "././."]]
FAULTY_CALLS = [["0/1", "0/2"], ["0|100", "1/1"]]  # the second needs 16 bits
DOSAGES = {
    "Float": [["0", "1", "2", "."], ["0.123", "0.7", "1", "-0.005", "nan", "."], ["2.005", "2.5"]],
    "Integer": [["0", "1", "2", "."], ["1", "300"], ["1", "70000"]],
    "String": [["0", "0.123", "."], ["1", "high"]],
}


@st.composite
def vcf_files(draw):
    kind, width = draw(st.sampled_from(list(DOSAGES))), draw(st.sampled_from([1, 3, 37]))
    lines = vcf_header([f"cow{i}" for i in range(width)])
    lines[2] = [lines[2][0].replace("Float", kind)]
    for j in range(draw(st.integers(1, 3))):
        keys = draw(st.sampled_from(["GT", "GT", "GT:DS", "GT:DP:DS", "DS", "DP:DS", "GT:DP"]))
        choices = {
            "GT": draw(st.sampled_from(3 * CALLS + FAULTY_CALLS)),
            "DS": draw(st.sampled_from(DOSAGES[kind])),
            "DP": ["7", ".", "1000"],
        }
        rng = draw(st.randoms(use_true_random=True))
        cells = [[rng.choice(choices[key]) for key in keys.split(":")] for _ in range(width)]
        cells[-1] = cells[-1][: rng.choice([1, 3])]  # trailing parts may be dropped
        name, other = rng.choice([".", f"a_name_of_many_letters_{j}"]), rng.choice(["A", "AT" * 99])
        counted = rng.choice([*"GGGGG.*", "G,T", "<DEL>"])
        site = [rng.choice(["1", "chrZ"]), rng.choice([0, 5, 2**31 - 2]), name, other, counted]
        lines.append([*site, ".", "PASS", ".", keys, *map(":".join, cells)])
    return lines


def outcome(path, field):
    try:
        geno = read_genotypes(path, vcf_field=field)
    except ValueError as error:
        return re.sub(r"(line|record) \d+", "", str(error).removeprefix(str(path)))
    calls = geno.packed if geno.dosages is None else geno.dosages
    return calls.tobytes(), list(geno.samples), geno.marker_map, geno.ploidy, geno.notes


@settings(max_examples=300)
@given(vcf_files(), st.sampled_from([None, "GT", "DS"]), st.booleans())
def test_a_bcf_gives_the_result_or_the_error_of_its_vcf(tmp_path_factory, lines, field, compressed):
    vcf = write(tmp_path_factory.getbasetemp() / "same.vcf", lines, "\t")
    assert outcome(to_bcf(vcf, compressed), field) == outcome(vcf, field)


@pytest.mark.parametrize("shape", [(50, 3000), (70_000, 3)])
def test_records_that_straddle_blocks(tmp_path, shape):
    geno = population(*shape)
    found = read_genotypes(to_bcf(write_format(tmp_path / "a.vcf", geno, "vcf")))
    assert_same_calls(found, geno)
    assert found.marker_map == geno.marker_map


def typed(text):
    return bytes([len(text) << 4 | 7]) + text


def record(contig=0, alleles=2, samples=2, keys=1, calls=b"\x11\x02\x21\x02\x04\x05\x81"):
    site = struct.pack("<3ifHHI", contig, 9, 1, 0, 0, alleles, keys << 24 | samples)
    site += typed(b"rs1") + typed(b"A") + typed(b"G") + b"\0"
    return struct.pack("<II", len(site), len(calls)) + site + calls


DEFINITIONS = (
    '##INFO=<ID=DP,Description="a \\",IDX=7,ID=GT> trap">\n##FORMAT=<ID=DP>\n'
    "##FILTER=<ID=PASS>\n##FORMAT=<Number=1,ID=GT>\n##contig=<ID=Z>\n##contig=<ID=W>\n"
)


def bcf(*records, definitions=DEFINITIONS):
    head = definitions + "\t".join(vcf_header("ab")[-1]) + "\n\0"
    return b"BCF\2\2" + struct.pack("<I", len(head)) + head.encode() + b"".join(records)


@pytest.mark.parametrize(
    ("definitions", "contig"),
    [
        (DEFINITIONS, 1),
        ("##contig=<ID=W,IDX=8>\n##contig=<ID=Z,IDX=1>\n##FORMAT=<ID=GT,IDX=2>\n", 8),
    ],
)
def test_names_are_numbered_by_order_or_by_idx(tmp_path, definitions, contig):
    (tmp_path / "a").write_bytes(bcf(record(contig), definitions=definitions))
    geno = read_genotypes(tmp_path / "a")
    assert_array_equal(np.asarray(geno), [[1], [2]])
    assert (geno.marker_map.chromosomes[0], geno.marker_map.positions[0]) == ("W", 10)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (bcf(), "found no rows"),
        (bcf(record()).replace(b"BCF\2\2", b"BCF\2\1"), "version 2.2"),
        (bcf()[:-9], "header is damaged or cut short"),
        (b"BCF\2\2\xff\xff\xff\xff", "header is damaged or cut short"),
        (bcf(definitions="##contig=<ID=1,IDX=x>\n"), "damaged at ##contig"),
        (bcf(definitions="##contig=<ID=1,IDX=0>\n##contig=<ID=2,IDX=0>\n"), "same IDX"),
        (bcf(record(contig=2)), "contig 2, which the header lacks"),
        (bcf(record(), bytes(100)), "record 2 is damaged"),
        (bcf(record(), record(samples=3)), "record 2 is damaged"),
        (bcf(record(alleles=0)), "record 1 is damaged"),
        (bcf(record(alleles=9)), "record 1 is damaged"),
        (bcf(record(keys=2)), "record 1 is damaged"),
        (bcf(record(calls=b"\x11\x02\x11\x02\x04\x04")), "record 1 is damaged"),
        (bcf(record(calls=b"\x11\x02\x14\x02\x04")), "record 1 is damaged"),
        (bcf(record(calls=b"\x11\x02\x1701")), "record 1 is damaged"),
        (bcf(record(calls=b"\x11\x02\xf3\x13\xff\xff\xff\x7f")), "record 1 is damaged"),
        (bcf(record(calls=b"\x11\x02\xf1\x11\xff")), "record 1 is damaged"),
        (bcf(record(keys=0, calls=b"")), "record 1 has neither GT nor DS"),
        (bcf(record(calls=b"\x11\x01\x11\x02\x04")), "record 1 has neither GT nor DS"),
        (bcf(record(calls=b"\x11\x02\x11\x02\xfe")), r"\(record 1, column 'b'\) is not a call"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(tmp_path, data, message):
    (tmp_path / "a.bcf").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_genotypes(tmp_path / "a.bcf")


def test_a_cut_inside_a_record_is_refused(tmp_path):
    for cut in range(1, len(record())):
        (tmp_path / "a.bcf").write_bytes(gzip.compress(bcf(record(), record()[:cut])))
        with pytest.raises(ValueError, match="record 2 is damaged or cut short"):
            read_genotypes(tmp_path / "a.bcf")


def test_a_cut_or_a_flipped_bit_in_a_compressed_file_is_refused(tmp_path):
    path = to_bcf(write_format(tmp_path / "a.vcf", population(), "vcf"))
    whole = path.read_bytes()
    flipped = whole[:-60] + bytes([whole[-60] ^ 4]) + whole[-59:]
    for data in [flipped, whole[:-28], *(whole[:cut] for cut in range(2, len(whole), 7))]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match="damaged or truncated"):
            read_genotypes(path)


def test_an_endless_record_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MAX_LINE_BYTES", 1 << 20)
    (tmp_path / "a.bcf").write_bytes(bcf(b"\xff" * (3 << 20)))
    with pytest.raises(ValueError, match="a record is longer than 1 MB"):
        read_genotypes(tmp_path / "a.bcf")
