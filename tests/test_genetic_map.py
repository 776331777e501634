import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsegs as sg
from sparsegs.data.genetic_map import place_markers
from sparsegs.io.genetic_map import read_genetic_map
from sparsegs.io.lists import read_identifiers

NAMES = ["a", "b", "c", "d"]
MARKERS = sg.MarkerMap(4, NAMES, ["1", "1", "1", "2"], [1e6, 11e6, 41e6, 5e6])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "marker,chromosome,cM\na,1,0.5\nb,1,12.5\nc,1,80\nd,2,3\n"),
        ("m.csv", "Pos (cM);LG;SNP\n80;I;c\n3;II;d\n0,5;I;a\n12,5;I;b\n"),
        ("m.csv", '"","chr","pos"\n"a","1",0.5\n"b","1",12.5\n"c","1",80\n"d","2",3\n'),
        ("m.csv", "marker,chr,cM,pos\na,1,.5,100\nb,1,12.5,2e4\nc,1,80,3e7\nd,2,3,9\nz,2,NA,99\n"),
        ("m.txt", "a\t1H\t0.5\nb\t1H\t12.5\nc\t1H\t80\nd\t2H\t3\n"),
        ("m.map", "1 a 0.005 100\n1 b 0.125 200\n1 c 0.8 300\n2 d 0.03 100\n"),
        ("m.bim", "1 a 0.5 0 A G\n1 b 12.5 0 A G\n1 c 80 0 A G\n2 d 3 0 A G\n"),
    ],
)
def test_maps_as_programs_write_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    placed = place_markers(MARKERS, read_genetic_map(tmp_path / name))
    assert_allclose(placed.morgans, [0.005, 0.125, 0.8, 0.03])
    assert [markers.tolist() for markers in placed.chromosomes] == [[0, 1, 2], [3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("marker,cM\na,1\nb,20\n", "needs the columns marker, chromosome and cM"),
        ("marker,chr,cM\na,1,1\na,1,20\n", "'a' in two places"),
        ("marker,chr,cM\na,1,1\nb,1,far\nc,1,3\n", "line 3"),
        ("marker,chr,cM\na,1,1\nb,1,2000000\n", "base pairs"),
    ],
)
def test_bad_maps_are_named(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_genetic_map(tmp_path / "m.csv")


def test_base_pairs_place_the_markers_that_a_map_lacks():
    listed = pd.DataFrame({"marker": ["a", "c"], "chr": ["LG2", "LG2"], "cM": [10, 90]})
    placed = place_markers(MARKERS, read_genetic_map(listed))
    assert_allclose(placed.morgans, [0.1, 0.3, 0.9, 0.05])
    assert "given centimorgans and from base pairs at an assumed 1 cM/Mb" in str(placed)
    placed = place_markers(sg.MarkerMap(4, NAMES), read_genetic_map(listed))
    assert placed.unplaced().tolist() == [1, 3]


@pytest.mark.parametrize(("megabases", "morgans"), [(1, None), (100, 1), (800, 1.5)])
def test_the_assumed_rate_suits_the_size_of_the_chromosomes(megabases, morgans):
    markers = sg.MarkerMap(2, None, ["1", "1"], [1, megabases * 10**6])
    placed = place_markers(markers, None)
    assert (placed and np.ptp(placed.morgans)) == pytest.approx(morgans)
    assert place_markers(markers, None, 3).morgans[1] == pytest.approx(0.03 * megabases)


@pytest.mark.parametrize(
    "text", ["B 73\n007\n", "Line\r\nB 73,\r\n\r\n007,\r\n", "id,value\nB 73,1\n007,2\n"]
)
def test_lists_of_individuals(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert read_identifiers(tmp_path / "list.csv") == ["B 73", "007"]
