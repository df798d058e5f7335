"""Small input folders for the tests of `competition/files`."""

import io
import zipfile

import numpy as np
import pandas as pd

from medalist.competition.files.inputs import keep_linked, read_inputs
from medalist.competition.source import Source

TRAIN = pd.DataFrame(
    {"id": range(1, 41), "a": np.arange(40) / 8 + 0.0625, "shop": list("ABCD") * 10, "y": np.arange(40) % 3}
)
TEST = pd.DataFrame({"id": range(41, 53), "a": np.arange(12) / 4 + 0.125, "shop": list("ABCD") * 3})
SAMPLE = pd.DataFrame({"id": TEST["id"], "y": 0})
PLAIN = {"train.csv": TRAIN, "test.csv": TEST}


def write(folder, files):
    """Write text, bytes, or DataFrames as CSV."""
    for name, content in files.items():
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(folder, files, **settings):
    """The inputs of a folder whose id is `id` and whose target is `y`, and the notes as one text."""
    notes = []
    inputs = read_inputs(Source(input=write(folder, files), **settings), notes)
    keep_linked(inputs, ["y"], [], "tables" in settings, notes, ["id"])
    return inputs, "\n".join(notes)


def cells(table):
    """A table's or a DataFrame's cells as lists of strings."""
    if isinstance(table, pd.DataFrame):
        return {name: list(map(str, column)) for name, column in table.items()}
    return {name: [cell and str(cell) for cell in column.to_pylist()] for name, column in table.columns.items()}


def zipped(members, stored=False):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_STORED if stored else zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()
