"""Pedigrees as they are kept all give the same individuals and parents, or a clear error."""

import contextlib
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparsegs as sg

ROWS = [("A1", None, None), ("B2", None, None), ("C3", "A1", "B2"), ("D4", "C3", None)]
CLEAN = "id,sire,dam\nA1,0,0\nB2,0,0\nC3,A1,B2\nD4,C3,0\n"
FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "young first": "D4 C3 0\nC3 A1 B2\n",
    "no unknown on top": "C3,A1,B2\nD4,C3,\n",
    "dam first": "Year;Mother ID;Animal;Sire_No\n1;;A1;\n2;B2;C3;A1\n3;NA;D4;C3\n",
    "title": "Pedigree, sire and dam\n\n" + CLEAN + "\nExported by hand\n",
    "title alone": "Our herd,,\nC3,A1,B2\nD4,C3,0\n",
    "comments": "# a herd\n" + CLEAN.replace("C3,A1", "# the young, as known, so far\nC3,A1"),
    "commented header": "# id sire dam\nC3 A1 B2\nD4 C3 0\n",
    "joined": CLEAN + CLEAN,
    "write.table": '"id" "sire" "dam"\n"1" "C3" "A1" "B2"\n"2" "D4" "C3" NA\n',
    "write.csv": '"","plant","sire","dam"\n"1","C3","A1","B2"\n"2","D4","C3",NA\n',
    "row names": ",sire,dam\nC3,A1,B2\nD4,C3,\n",
    "placeholders": "V1,V2,V3,V4\nC3,A1,B2,1\nD4,C3,?,2\n",
    "other headings": "Kalb,Stier,Kuh\nC3,A1,B2\nD4,C3,unknown\n",
    "trimmed tabs": "id\tsire\tdam\nA1\nB2\nC3\tA1\tB2\nD4\tC3\n",
    "remarks": 'id,note,sire,dam\nC3,"two,\nlines",A1,B2\nD4,5" tall, C3\u00a0,0000\n',
    "open ends": CLEAN.replace("\n", ",\n") + ",,,\n",
    "renumf90": " A1   0   0 1999\n B2  -1  -2\n C3  A1  B2 2001\n D4  C3  -2 2003\n",
    "renadd": "2 3 4 1 0 12 1 1 0 C3\n3 5 5 3 0 0 0 1 0 A1\n"
    "1 2 0 2 0 1 1 0 0 D4\n4 0 0 3 0 0 0 0 1 B2\n",
}


def rows(pedigree):
    return sorted(map(tuple, pedigree.parents().to_numpy().tolist()))


def read(tmp_path, text, name="pedigree", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return sg.read_pedigree(tmp_path / name, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pedigree(tmp_path, form):
    assert rows(read(tmp_path, FORMS[form])) == ROWS


def test_other_containers(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    fam = "f C3 A1 B2 1 -9\nf D4 C3 0 2 -9\n"
    for pedigree in (
        read(tmp_path, gzip.compress(CLEAN.encode("utf-16"))),
        read(tmp_path, fam, "herd.fam"),
        read(tmp_path, "#IID\tMAT\tPAT\nC3\tB2\tA1\nD4\t0\tC3\n", "herd.psam"),
        sg.read_pedigree(frame[["dam", "sire", "id"]]),
        sg.read_pedigree(frame.set_index("id")),
        sg.read_pedigree(pd.DataFrame(ROWS)),
    ):
        assert rows(pedigree) == ROWS
    assert rows(read(tmp_path, fam, "herd.fam", family_ids=True))[3] == ("f_D4", "f_C3", None)
    pytest.importorskip("openpyxl")
    frame.to_excel(tmp_path / "herd.xlsx", sheet_name="all", index=False)
    assert rows(sg.read_pedigree(tmp_path / "herd.xlsx", sheet="all")) == ROWS


def test_many_founders_with_empty_cells_come_first(tmp_path):
    founders = "".join(f"F{i},,\n" for i in range(3000))
    for header in ("", "id,sire,dam\n"):
        pedigree = read(tmp_path, f"{header}{founders}X,F0,F2999\n")
        assert (len(pedigree), pedigree.sires[-1], pedigree.dams[-1]) == (3001, 0, 2999)


def test_numbers_as_pandas_writes_them(tmp_path):
    frame = pd.DataFrame({"id": [0, 1, 2], "sire": [np.nan, 0, 1], "dam": [np.nan, np.nan, 7]})
    expected = [("0", None, None), ("1", "0", None), ("2", "1", "7"), ("7", None, None)]
    assert rows(sg.read_pedigree(frame)) == expected
    assert rows(read(tmp_path, frame.to_csv())) == expected
    assert rows(read(tmp_path, "0 0 0\n1 0 0\n")) == [("1", None, None)]


def test_notes_say_what_was_assumed(tmp_path):
    notes = "\n".join(read(tmp_path, "id,sire,damm\nAb,-3,x\n#7,ab,y\nUnknown,#7,z\n").notes)
    for part in "no column headed dam", "groups, read as unknown: 1", "letter case", "founders: 1":
        assert part in notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "D4,A1,0\n", "pedigree: 'D4' has two sets of parents"),
        (CLEAN.replace("A1,0,0", "A1,D4,0"), "'A1' is its own ancestor"),
        (CLEAN + "E5,D4", "line 6 has 2 fields"),
        (CLEAN + "E5,D4,1,B2\n", "line 6 has 4 fields"),
        ("A1 0 0\nB2 0 0\nC3 A1\n", "line 3 has 2 fields"),
        (CLEAN + ",A1,B2\n", "line 6 has parents but no individual"),
        (CLEAN + 'E5,"A1,B2\n', "line 6 has an unclosed quote"),
        ("id,weight,herd,sex\nA1,3,4,M\n", "expected columns headed id, sire and dam"),
        ("id,sire,sire,dam\nA1,0,0,0\n", "2 columns headed 'sire'"),
        ("A1,B2\nC3,D4\n", "three columns"),
        ("id,sire,dam\n", "no rows"),
        ("", "empty"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_the_cows_inbreeding(shared):
    inbreeding = sg.read_pedigree(shared / "data/cows_pedigree.csv").inbreeding
    assert (len(inbreeding), np.count_nonzero(inbreeding)) == (6547, 612)
    assert (inbreeding.mean(), inbreeding.max()) == pytest.approx((0.0018207, 0.2578125), abs=1e-7)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'ab0,,;\t  \n\n"#.-é\r', "id", "sire", "dam"]), max_size=40))
def test_any_text_gives_a_pedigree_or_a_clear_error(tmp_path_factory, pieces):
    with contextlib.suppress(ValueError):
        pedigree = read(tmp_path_factory.getbasetemp(), "".join(pieces))
        assert len(set(pedigree.names)) == len(pedigree) > 0
        assert all(pedigree.names)
        assert (np.maximum(pedigree.sires, pedigree.dams) < np.arange(len(pedigree))).all()
