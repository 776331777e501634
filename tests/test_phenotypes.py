import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from genotype_files import AWKWARD_IDS, population, write
from sparsegs import Genotypes, join, read_phenotypes

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read_text(text, *columns, **options):
        (tmp_path / "records.txt").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_phenotypes(tmp_path / "records.txt", *columns, **options)

    return read_text


def animals(*names, families=None):
    geno = Genotypes(np.zeros((len(names), 1)), names)
    geno.families = families and np.array(families, object)
    return geno


@pytest.mark.parametrize(
    "text",
    [
        "id,herd,milk\na,N,1.5\nb,S,NA\nc,N,-20\n",
        "\ufeffID\tHerd\tMILK\t\r\na\tN\t1.5\r\nb\tS\tNaN\r\nc\tN\t-2e1\r\n",
        "id herd milk\r  a   N 1.50\r b S .\rc\tN\t\u221220",
        '"herd" "milk"\n"a" "N" 1.5\n"b" "S" NA\n"c" "N" -20\n',
        '"","cow","herd","milk"\n"1","a","N",1.5\n"2","b","S",NA\n"3","c","N",-20\n',
        "sep=;\nid;herd;milk\na;N;1,5\nb;S;\nc;N;-20\n",
        'tag,herd,milk\na,N,"1,5"\nb,S,n/a\nc,N,"-20,0"\n',
        "Trial 5, spring, 2024\nMilk records,,\n\nid,herd,milk\na,N,1.5\n,,\nb,S,\nc,N,-20\n",
        "# by hand\nid herd milk\na N 1.5\n# b ill\nb S NA\nc N -20\nFrom the farm office\n",
        "#FID IID herd milk\nf a N 1.5\nf b S -999\ng c N -20\n",
        'herd,id,note,milk\nN,a,"two\nlines",1.5\nS,b,,\nherd,id,note,milk\nN,c,"x, y",-20\n',
        "id, herd, milk\na, N, 1.5,\nb, S, ,\nc, N, -20,\n",
    ],
)
def test_every_spelling_gives_the_clean_result(read, text):
    frame = read(text, "milk", covariates="herd")
    assert list(frame.index) == ["a", "b", "c"]
    assert_array_equal(frame.iloc[:, 0], [1.5, NAN, -20])
    assert list(frame.iloc[:, 1]) == ["N", "S", "N"]


@pytest.mark.parametrize("separator", [",", "\t", " ", ";"])
def test_identifiers_stay_text(tmp_path, separator):
    rows = [["id", "y"], *([name, k] for k, name in enumerate(AWKWARD_IDS))]
    frame = read_phenotypes(write(tmp_path / "y.txt", rows[:1] + rows[:0:-1], separator))
    X, y, _ = join(population(), frame["y"])
    assert list(X.samples) == AWKWARD_IDS
    assert list(y) == list(range(10))


def test_columns_by_number_and_numbers_as_headings(read):
    assert list(read("a 1 0\nb 1 2\nc 2 1\n", 3)["3"]) == [0, 2, 1]
    assert list(read("tag,2023,2024\na,5,6\nb,7,8\n", "2024")["2024"]) == [6, 8]
    assert list(read("tag,1,2,3\na,5,6,1\nb,7,8,1\n", "2")["2"]) == [6, 8]


def test_the_join_counts_and_repeats(read):
    frame = read("id,y\nc,1\nx,2\na,3\nc,4\nb,NA\n7,5\n")
    X, records, report = join(animals("a", "b", "c", "007"), frame)
    assert (list(X.samples), list(records["y"])) == (["a", "c", "c"], [3, 1, 4])
    assert "3 records of 2 individuals; 2 records have no genotypes, 2 genotyped" in str(report)
    assert "'7' is not '007'" in str(report)


def test_no_overlap_shows_both_sides(read):
    with pytest.raises(ValueError, match="records have 'x', 'y' and the genotypes 'a', 'b'"):
        join(animals("a", "b"), read("id,t\nx,1\ny,2\n"))
    with pytest.raises(ValueError, match="indexed by identifier"):
        join(animals("0", "1"), pd.Series([1.0, 2.0]))


@pytest.mark.parametrize(
    ("text", "geno"),
    [
        ("FID IID y\nf b 2\nf a 1\n", animals("a", "b")),
        ("FID IID y\nf b 2\nf a 1\n", animals("f_a", "f_b")),
        ("f b 2\nf a 1\n", animals("a", "b")),
        ("f b 2\nf a 1\n", animals("f_a", "f_b")),
        ("id y\nf_b 2\nf_a 1\n", animals("a", "b", families=["f", "f"])),
        ("FID IID y\ng a 9\nf b 2\nf a 1\n", animals("a", "b", families=["f", "f"])),
        ("20 10 2\n10 10 1\n30 10 3\n", animals("10", "20", "30")),
        ("id y\nb 2\ne\u0301 1\n", animals("\u00e9", "b")),
    ],
)
def test_family_identifiers_in_one_file_or_both(read, text, geno):
    y = read(text, genotypes=geno).iloc[:, -1]
    assert list(join(geno, y)[1]) == list(range(1, len(geno) + 1))


def test_ambiguous_identifiers_stop(read):
    with pytest.raises(ValueError, match="'a' occurs in more than one family"):
        read("FID IID y\nf a 1\ng a 2\n", genotypes=animals("a"))
    with pytest.raises(ValueError, match=r"both match.*--id"):
        read(",tag,y\n1,2,5.5\n2,1,6.5\n", "y", genotypes=animals("1", "2"))


def trait(values):
    return "id,y\n" + "".join(f"a{k},{value}\n" for k, value in enumerate(values))


@pytest.mark.parametrize(
    ("others", "code", "verdict"),
    [
        (range(-40, 40, 3), -9, "value"),
        (range(-8, 9), -9, "value"),
        (range(30, 60), 0, "value"),
        ([0, 1, 2] * 9, 2, "value"),
        (range(-3000, 3000, 70), -999, "value"),
        (range(-40, 40, 3), -999, "missing"),
        ([-1.5, 0.2, 1.1, -0.4, 0.8], -9, "missing"),
        (range(3000, 9000, 200), -9, "missing"),
        ([1, 2] * 9, -9, "missing"),
        (range(30, 60), 9999, "missing"),
        (range(-5, 6), -9, "doubtful"),
        (range(100), -9, "doubtful"),
        ([*np.arange(-40.5, 40), *[-9] * 9], -9, "doubtful"),
    ],
)
def test_numbers_that_may_mean_missing(read, others, code, verdict):
    text = trait([*others, code])
    if verdict == "doubtful":
        with pytest.raises(ValueError, match="--missing -9 or --missing none"):
            read(text)
    else:
        frame = read(text)
        assert_array_equal(frame["y"].iloc[-1], NAN if verdict == "missing" else code)
        assert frame.attrs["notes"] == [f"y: 1 x {code} read as missing"] * (verdict == "missing")
    assert np.isnan(read(text, missing=code)["y"].iloc[-1])
    assert read(text, missing="none")["y"].iloc[-1] == code


def test_jersey_keeps_its_minus_nines(shared):
    frame = read_phenotypes(shared / "data/jersey.csv", ["fat", "protein"])
    assert list((frame == -9).sum()) == [1, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('id,y\na,"1,234.5"\nb,987\n', [1234.5, 987]),
        ("id;y\na;1.234,5\nb;987\n", [1234.5, 987]),
        ("id;y;z\na;1.234;0,5\nb;987;1,5\n", [1234, 987]),
        ("id;y\na;1,234\nb;1 987\n", [1.234, 1987]),
        ("id,y\na,1.234\nb,987\n", [1.234, 987]),
    ],
)
def test_thousands_separators(read, text, expected):
    assert list(read(text, "y")["y"]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('id,y\na,"1,234"\nb,987\n', "line 2.*--decimal"),
        ("id;y\na;1.5\nb;2,5\n", "line 3, column 'y': '2,5' is not a number"),
        ("id,y\na,dead\nb,2\nc,3\n", "line 2, column 'y': 'dead'"),
        ("id,y\na,1\nb,inf\n", "'inf' is not a number"),
        ("id,y\na,1\nb,1e999\n", "'1e999' is not a number"),
        ("id,x,y\na,1,2\nb,3\nc,4,5\n", "line 3 has 2 fields where the table has 3"),
        ("id,y\na,1\nb,3,5\nc,4\n", "line 3 has 3 fields"),
        ('id,y\na,1\n"b,3\nc,4\n', "line 3 has a stray or unclosed quote"),
        ("id,y,y\na,1,2\n", "2 columns named 'y'"),
        ("id,milk\na,1\n", "no column 'y'; it has 'id', 'milk'"),
        ("a 1\nb 2\n", "no header"),
        (b"id,y\n\x81\x8d,1\n", "save it as UTF-8"),
        ("id,y\na,1\n".encode("utf-32"), "save it as UTF-8"),
    ],
)
def test_faults_name_their_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "y")


def test_covariates_are_slopes_or_levels(read):
    text = "id,y,age,herd,code,parity\na,1,30,12,01,1\nb,0,41.5,7,02,0\n"
    frame = read(text, "y", covariates=["age", "herd", "code"], factors="parity", missing=0)
    assert frame.loc["b"].tolist()[1:] == [41.5, "7", "02", "0"]
    assert np.isnan(frame.loc["b", "y"])
    with pytest.raises(ValueError, match="'12kg'"):
        read(trait([*range(9), "12kg"]), (), covariates="y")


def test_a_level_has_one_spelling(read):
    assert set(read("id,x\na,\u00e9\nb,e\u0301\n", (), factors="x")["x"]) == {"\u00e9"}
    with pytest.raises(ValueError, match="line 3, column 'x': 'NORTH' is nearly 'North'"):
        read("id,x\na,North\nb,NORTH\n", (), factors="x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Søren €", "ßÿ¿±µ°²", "Ãx"])
def test_excels_encodings(read, encoding, name):
    assert list(read(f"id;y\r\n{name};1,5\r\nb;2\r\n".encode(encoding)).index) == [name, "b"]


LONG = """plot,accession,trait,value,timestamp
1,a,"Yield, t/ha",5,10:01
1,a,height|CO_321:01,70,10:02
2,b,height|CO_321:01,80,10:03
2,b,"Yield, t/ha",6,10:04
2,b,"Yield, t/ha",7,10:05
2,b,colour,red,10:06
"""


def test_a_row_for_each_observation(read):
    frame = read(LONG, ["Yield", "t/ha"], covariates="height")
    assert list(frame.index) == ["a", "b", "b"]
    assert_array_equal(frame, [[5, 70], [6, 80], [7, NAN]])
    assert frame.attrs["headings"]["t/ha"] == "Yield, t/ha"
    assert list(read(LONG)["colour"].dropna()) == ["red"]
    for asked, message in [("value", "several traits"), ("oil", "'colour'"), ("colour", "line 7")]:
        with pytest.raises(ValueError, match=message):
            read(LONG, asked)


def test_the_one_column_that_matches_holds_the_identifiers(read):
    text = "plot,rep,seed,sire,y\n1,1,a,b,5\n2,2,b,b,6\n3,1,c,a,7\n"
    assert list(read(text, "y", genotypes=animals("a", "b")).index) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="both match"):
        read(text.replace("sire", "check"), "y", genotypes=animals("a", "b"))
    text = "id,rep,y\nx,1,5\nz,2,6\n"
    assert list(read(text, "y", genotypes=animals("1", "2")).index) == ["x", "z"]


@pytest.mark.parametrize(
    ("heading", "factor"),
    [
        *(
            (name, True)
            for name in ("blockNumber", "SIRE_ID", "litter", "herd of birth", "HerdYear")
        ),
        *((name, False) for name in ("litter_size", "damAge", "age", "damage", "pen weight")),
        ("study_day", False),
    ],
)
def test_codes_of_groups_are_never_slopes(read, heading, factor):
    column = read(f"id,{heading}\na,1\nb,2\n", (), covariates=heading)[heading]
    assert list(column) == (["1", "2"] if factor else [1, 2])


def test_plinks_missing_codes(read):
    text = "FID IID y pen\nf a 1 -9\nf b 2 NONE\nf c 0 7\n"
    frame = read(text, "y", factors="pen")
    assert frame.isna().to_numpy().tolist() == [[False, True], [False, True], [True, False]]
    assert len(frame.attrs["notes"]) == 3
    assert read(text, "y", factors="pen", missing="none").notna().all(axis=None)
    assert list(read("id y\na 1\nb 2\nc 0\n")["y"]) == [1, 2, 0]


def test_a_row_of_units_is_left_out(read):
    frame = read("id,y\n,t/ha\na,1\nb,2\n", "y")
    assert (list(frame["y"]), len(frame.attrs["notes"])) == ([1, 2], 1)


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "records.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Milk")
    for row in (
        ["Records of 2024"],
        [],
        ["id", "milk"],
        ["007", 1.5],
        [7, None],
        [8, -2],
        [9.0, 3],
    ):
        sheet.append(row)
    sheet["A6"].number_format = "000"
    book.save(path)
    frame = read_phenotypes(path)
    assert list(frame.index) == ["007", "7", "008", "9"]
    assert_array_equal(frame["milk"], [1.5, NAN, -2, 3])
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(ValueError, match="'Milk', 'Milk Copy' with --sheet"):
        read_phenotypes(path)
    assert len(read_phenotypes(path, sheet="milk")) == 4
    path.write_text("id,y\n")
    with pytest.raises(ValueError, match="not a readable"):
        read_phenotypes(path)
