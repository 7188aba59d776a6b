import csv
import datetime
import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from helpers import cli, results, save, write_rows
from pictures import photograph

from eyeground import WrongCall, analyze_many
from eyeground.batch.metadata import read_metadata
from eyeground.datasets.manifest import check_files, read_manifests
from eyeground.readers.discovery import Input
from eyeground.readers.tables import read_table
from eyeground.report.tables import cell, write_table
from eyeground.store.cases import Metadata

INPUTS = [
    Input(name, Path("/data/photos") / name) for name in ("a.jpg", "sub/b.jpg", "sub/c.jpg", "sub/c.png")
]
EXPECTED = Metadata("007", "2026-03-24", "R", 6.5)


def contexts(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    table = read_metadata(tmp_path / "t.csv", INPUTS)
    return table.by_file, table.unmatched_rows


@pytest.mark.parametrize(
    "text",
    [
        "file,patient,eye,date,um_per_px\nsub/b.jpg,007,R,2026-03-24,6.5\n",
        "\ufeffFile;PATIENT;Eye;Date;µm per px\r\nsub\\b.jpg;007;OD;24.03.2026;6,5\r\n;;;;\r\n",
        "Visits, spring\n\nfile\tpatient\teye\tdate\tum_per_px\n\n SUB/B.JPG \t007\tright\t3/24/2026\t6.50\n",
        'sep=,\nfile, patient, eye, date, um_per_px,\nC:\\clinic\\sub\\b.jpg, 007, o.d., "24 Mar 2026", "6,5",\n',
        "Filename,Patient ID,Laterality,Exam Date,Microns per pixel\nsub/b.jpg,007,R,20260324,6.5\n",
        "file,patient,eye,date,um_per_px\nb,007,r,2026-03-24 10:30:00,6.5e0\n",
    ],
)
def test_metadata_as_people_save_it(tmp_path, text):
    found, unmatched = contexts(tmp_path, text)
    assert (found, unmatched) == ({"sub/b.jpg": EXPECTED}, [])


def test_metadata_from_excel(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (
        ["Visits"],
        [],
        ["File", "Patient", "Eye", "Date", "um_per_px"],
        ["sub/b.jpg", 7, "OD", datetime.date(2026, 3, 24), 6.5],
    ):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert read_metadata(tmp_path / "t.xlsx", INPUTS).by_file["sub/b.jpg"] == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,eye\na.jpg,L\n", 'no column called "file"'),
        ("file,date\na.jpg,01/02/2026\n", "row 2.*day or month"),
        ("file,date\na.jpg,13/02/2026\nb.jpg,02/13/2026\n", "day or month"),
        ("file,date\na.jpg,2026-02-30\n", "not a date"),
        ("file,eye\na.jpg,both\n", "row 2: eye is both"),
        ("file,um_per_px\na.jpg,6,5\n", "more cells"),
        ("file,um_per_px\na.jpg,0.0065\n", "microns a pixel"),
        ("file,eye\na.jpg,L\na.jpg,R\n", "row 3.*row 2"),
        ("file,eye\nc,L\n", "could be sub/c.jpg or sub/c.png"),
        ('file,patient\na.jpg,"x\nb.jpg,y\nc.jpg,z\n', "quote"),
        (b"file,patient\na.jpg,\x81\x8d\n", "not text in"),
        ("file,patient\na.jpg,p7\nb.jpg,P7\n", "P7 is also written p7"),
        ("file,date\na.jpg,240131\n", "not a date"),
        ("file,date\na.jpg,45322.5\n", "not a date"),
        ("file,date\na.jpg,2024131\n", "not a date"),
        ("file,date\na.jpg,0024-01-31\n", "not a date"),
        ("file,Subject,MRN\na.jpg,1,2\n", 'more than one column for patient: "Subject" and "MRN"'),
    ],
)
def test_ambiguous_metadata_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(WrongCall, match=cause):
        contexts(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "é", "ÉÈÀÇÔ", "€5", "Ærø"])
def test_a_short_table_in_each_of_excels_encodings(tmp_path, encoding, name):
    assert (
        contexts(tmp_path, f"file\tpatient\r\na.jpg\t{name}\r\n".encode(encoding))[0]["a.jpg"].patient == name
    )


def workbook(tmp_path, sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(tmp_path / "t.xlsx")
    return {name: each.patient for name, each in read_metadata(tmp_path / "t.xlsx", INPUTS).by_file.items()}


HEADER = ["file", "patient"]


def test_a_workbook_reads_as_it_looks(tmp_path):
    def hide_and_merge(book):
        book["old"].sheet_state, book.active = "hidden", 1
        book["May"].merge_cells("B2:B3")

    sheets = {
        "old": [HEADER, ["a.jpg", "wrong"]],
        "May": [HEADER, ["a.jpg", "A"], ["sub/b.jpg"]],
        "notes": [["nothing here"]],
        "June": [["Patient ID", "File name"], ["C", "sub/c.png"]],
    }
    assert workbook(tmp_path, sheets, hide_and_merge) == {"a.jpg": "A", "sub/b.jpg": "A", "sub/c.png": "C"}


def test_a_formula_without_its_value_is_refused(tmp_path):
    with pytest.raises(WrongCall, match="row 2: B2 is a formula without a stored value"):
        workbook(tmp_path, {"May": [HEADER, ["a.jpg", '="P"&1']]})


def test_formulas_with_their_values_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write(1, 0, "a.jpg")
        sheet.write_formula(1, 1, '="P"&1', None, "P1")
    assert read_metadata(tmp_path / "t.xlsx", INPUTS).by_file["a.jpg"].patient == "P1"


def test_other_columns_reach_the_results_and_excel(clinic):
    table = "File;Patient ID;Age;Quality;Sphere;=Site\nleft.jpg;007;61;good;-2.25;=Zürich\n"
    (clinic / "t.csv").write_bytes(table.encode("cp1252"))
    said = cli("analyze", clinic / "in", "--out", clinic / "out", "--metadata", clinic / "t.csv", expect=1)
    assert "patient from 'Patient ID'" in said and "Carried into the results: Age, metadata_quality" in said
    row = results(clinic / "out")["left.jpg"]
    assert [row[name] for name in ("Age", "metadata_quality", "Sphere", "'=Site")] == [
        "61",
        "good",
        "-2.25",
        "'=Zürich",
    ]
    assert float(row["quality"]) > 0.5
    assert (clinic / "out/results.csv").read_bytes().startswith(b"file,")
    book = openpyxl.load_workbook(clinic / "out/results.xlsx")
    header, _, cells, *_ = book["results"].rows
    seen = {title.value: (cell.value, cell.data_type) for title, cell in zip(header, cells, strict=True)}
    assert [seen[name] for name in ("patient", "Age", "=Site")] == [("007", "s"), (61, "n"), ("=Zürich", "s")]
    assert (seen["vcdr"][0], book["people"]["A2"].value) == (float(row["vcdr"]), "007")
    (result,) = analyze_many(clinic / "in/left.jpg", tasks="disc", metadata=clinic / "t.csv")
    assert result.row["Age"] == "61"


def test_ids_that_look_the_same_are_the_same(tmp_path):
    found, _ = contexts(tmp_path, "file,patient\na.jpg,Zo\u00eb 2\nb.jpg,Zoe\u0308\u00a02\n")
    assert found["a.jpg"].patient == found["sub/b.jpg"].patient


def test_a_row_about_another_file_is_reported_and_lends_nothing(tmp_path):
    found, unmatched = contexts(
        tmp_path, "file,um_per_px\nother/a.jpg,5\nD:/photos/sub/b.jpg,6\nD:/elsewhere/a.jpg,7\n"
    )
    assert unmatched == ["row 2 (other/a.jpg)", "row 4 (D:/elsewhere/a.jpg)"]
    assert found == {"sub/b.jpg": Metadata(um_per_px=6)}


@pytest.mark.parametrize("seed", range(25))
def test_any_text_survives_writing_and_reading(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = [
        {name: "".join(rng.choice(list('ab=+-@,;"é眼|\\'), rng.integers(1, 8))) for name in ("file", "note")}
        for _ in range(8)
    ]
    with (tmp_path / "t.csv").open("wb") as file:
        write_table(file, ["file", "note"], rows)
    assert [row.cells for row in read_table(tmp_path / "t.csv", "file")] == rows
    assert not any(
        text.startswith(tuple("=+-@"))
        for row in csv.reader(io.StringIO((tmp_path / "t.csv").read_text()))
        for text in row
    )


def test_numbers_stay_numbers():
    assert [cell(value) for value in (-0.5, 3, True, None, float("nan"), " =1")] == [
        "-0.5",
        "3",
        "true",
        "",
        "",
        "' =1",
    ]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"image": "gone.png"}, "row 3: .*gone.png"),
        ({"disc_mask": "small.png"}, "row 3: small.png is 32 by 32"),
        ({"patient": "p", "split": "test"}, "row 3: patient p is in test here and in train at .*row 2"),
        ({"glaucoma": "2"}, "row 3: glaucoma is 2"),
        ({"split": "dev"}, "row 3: split is dev"),
        ({"disc_x": "3"}, "row 3: give both"),
    ],
)
def test_a_wrong_manifest_names_its_row(tmp_path, second, cause):
    for name, side in (("a.png", 64), ("b.png", 64), ("small.png", 32)):
        save(tmp_path / name, photograph(side))
    write_rows(
        tmp_path / "manifest.csv",
        [{"image": "a.png", "patient": "P", "split": "Train"}, {"image": "b.png", "split": "train"} | second],
    )
    with pytest.raises(WrongCall, match=cause):
        check_files(read_manifests([tmp_path]))


@pytest.mark.parametrize("seed", range(5))
def test_the_quick_way_with_numbers_writes_the_same_values(seed):
    rng = np.random.default_rng(seed)
    columns = ["file", "a", "note", "b", "c", "d"]
    rows = [
        {"file": 'a,"b"\n', "note": "=1"}
        | {name: float(rng.normal() * 10.0 ** rng.integers(-9, 9)) for name in "abcd" if rng.random() < 0.7}
        for _ in range(20)
    ]
    write_table(file := io.BytesIO(), columns, rows, numbers=set("abcd"))
    for row, read in zip(
        rows, csv.DictReader(io.StringIO(file.getvalue().decode(), newline="")), strict=True
    ):
        assert (read.pop("file"), read.pop("note")) == (row.pop("file"), "'" + row.pop("note"))
        assert {name: float(text) for name, text in read.items() if text} == row
