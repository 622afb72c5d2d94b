import csv

import numpy as np
import openpyxl
import pytest
from pyarrow import parquet

from jaxtopics import InputError
from jaxtopics.io.sheets import Sheet, save_sheets

RUN = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "-1 =2", '=a,"b"\n']
KEPT = ["-1.5", "+3", "-1e-5", "007", "1234567890123456789", "a;b", "x=1", "<r>é</r>", "{=1}", "http://a.b"]


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_csv_escapes_just_what_a_spreadsheet_would_run(tmp_path):
    Sheet.of({"=name": RUN + KEPT, "n": np.arange(len(RUN + KEPT))}).save(tmp_path / "a.csv")
    assert [row[0] for row in read(tmp_path / "a.csv")] == ["'=name", *("'" + cell for cell in RUN), *KEPT]


def test_typed_formats_hold_text_as_it_is(tmp_path):
    cells = [cell for cell in RUN + KEPT if "\r" not in cell]
    sheet = Sheet.of({"id": ["12"] * len(cells), "cell": cells, "stars": ["4.5"] * len(cells)})
    sheet.save(tmp_path / "a.xlsx")
    sheet.save(tmp_path / "a.parquet")
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_rows(min_row=2))
    assert [tuple(cell.value for cell in row) for row in rows] == [("12", cell, 4.5) for cell in cells]
    assert {row[1].data_type for row in rows} == {"s"}
    assert parquet.read_table(tmp_path / "a.parquet")["cell"].to_pylist() == cells


@pytest.mark.parametrize("num_topics", [1, 7])
@pytest.mark.parametrize("order", "CF")
def test_shares_are_spelled_as_python_spells_them(tmp_path, num_topics, order):
    shares = np.array(np.random.default_rng(0).beta(0.2, 0.2, (50_000, num_topics)), np.float32, order=order)
    shares[:4, 0] = 0, 1, 0.9999996, 0.001
    Sheet([f"t{k}" for k in range(num_topics)], [shares]).save(tmp_path / "a.csv")
    assert read(tmp_path / "a.csv")[1:] == [[f"{share:.6f}" for share in row] for row in shares.tolist()]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(FloatingPointError):
        save_sheets(tmp_path / "a.csv", [Sheet(["t"], [np.array([[share]])]) for share in (0.5, np.nan)])
    with pytest.raises(InputError, match="1,048,575 rows"):
        Sheet.of({"n": np.zeros(2**20)}).save(tmp_path / "a.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
