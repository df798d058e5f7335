import bz2
import gzip
import io
import json
import lzma
import struct
import tarfile
import zlib

import inflate64
import pandas as pd
import py7zr
import pyarrow as pa
import pyarrow.parquet
import pytest
from files_kit import TEST, TRAIN, cells, read, workbook, zipped

from medalist.competition.files import limits
from medalist.runtime.errors import InputError


def csv(frame):
    return frame.to_csv(index=False).encode()


def tar(frame, mode="w"):
    content, member = io.BytesIO(), tarfile.TarInfo("./data/train.csv")
    member.size = len(csv(frame))
    with tarfile.open(fileobj=content, mode=mode) as archive:
        archive.addfile(member, io.BytesIO(csv(frame)))
    return content.getvalue()


def seven_zip(frame):
    content = io.BytesIO()
    with py7zr.SevenZipFile(content, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 1}]) as archive:
        archive.writestr("About the data", "readme.md")
        archive.writestr(csv(frame), "data/train.csv")
    return content.getvalue()


def deflate64_zip(frame):
    deflater, text = inflate64.Deflater(), csv(frame)
    content = bytearray(zipped({"train.csv": (packed := deflater.deflate(text) + deflater.flush())}, stored=True))
    for method in (8, content.rfind(b"PK\x01\x02") + 10):
        struct.pack_into("<H", content, method, 9)
        struct.pack_into("<III", content, method + 6, zlib.crc32(text), len(packed), len(text))
    return bytes(content)


def feather(frame):
    content = io.BytesIO()
    frame.to_feather(content)
    return content.getvalue()


FORMATS = {
    "train.txt": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "train.csv.gz": lambda frame: gzip.compress(csv(frame)),
    "train.csv.bz2": lambda frame: bz2.compress(csv(frame)),
    "train.csv.xz": lambda frame: lzma.compress(csv(frame), preset=0),
    "train.tar": tar,
    "train.tgz": lambda frame: tar(frame, "w:gz"),
    "train.tar.bz2": lambda frame: tar(frame, "w:bz2"),
    "train.7z": seven_zip,
    "train.zip": deflate64_zip,
    "train.parquet": lambda frame: frame.to_parquet(),
    "train.feather": feather,
    "train.json": lambda frame: frame.to_json(orient="records", indent=2).encode(),
    "train.jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "train.jsonl.gz": lambda frame: gzip.compress(frame.to_json(orient="records", lines=True).encode()),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_cells(name, tmp_path):
    assert cells(read(tmp_path, {name: FORMATS[name](TRAIN), "test.csv": TEST})[0].train) == cells(TRAIN)


@pytest.mark.parametrize("name", FORMATS)
def test_the_size_limit_holds_for_each_format(name, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 100_000)
    with pytest.raises(InputError, match=r"train.* unpacks to at least"):
        read(tmp_path, {name: FORMATS[name](pd.concat([TRAIN] * 200, ignore_index=True)), "test.csv": TEST})


def test_the_size_limit_holds_for_pieces_together(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 10_000)
    pieces = {f"train_{at}.csv": TRAIN.assign(id=TRAIN["id"] + 100 * at) for at in range(10)}
    with pytest.raises(InputError, match="with its other pieces unpacks to at least"):
        read(tmp_path, pieces | {"test.csv": TEST})


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "train.txt"])
def test_a_file_cut_short_is_refused(name, tmp_path):
    content = FORMATS[name](TRAIN)
    with pytest.raises(InputError, match=r"train.* cannot be read"):
        read(tmp_path, {name: content[: len(content.rstrip(b"\0")) * 3 // 4], "test.csv": TEST})


@pytest.mark.parametrize(
    "text",
    [
        *(TRAIN.to_json(orient=orient) for orient in ("columns", "index", "split", "table")),
        TRAIN.to_json(orient="records", lines=True),
        json.dumps(TRAIN.to_dict("list")),
        json.dumps({"version": 2, "rows": TRAIN.to_dict("records")}).encode("utf-8-sig"),
    ],
    ids=["columns", "index", "split", "table", "lines", "lists", "wrapped"],
)
def test_each_json_layout_gives_the_same_cells(text, tmp_path):
    train = read(tmp_path, {"train.json": text, "test.csv": TEST})[0].train
    assert cells(train.without(["Unnamed: 0", "index"])) == cells(TRAIN)


NESTED = [
    {"id": 1, "user": {"age": 30, "home": {"city": "Oslo"}}, "tags": ["olive oil", "salt"], "at": [1.5, 2.5]},
    {"id": 2, "user": None, "tags": [], "at": None, "orders": [{"item": 7, "price": 0.5}, {"item": 8, "price": 1.5}]},
]


@pytest.mark.parametrize("name", ["train.json", "train.parquet"])
def test_records_become_columns_and_lists_become_items(name, tmp_path):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_struct_array(pa.array(NESTED)), content)
    files = {name: json.dumps(NESTED) if name == "train.json" else content.getvalue(), "test.csv": TEST}
    train = read(tmp_path, files)[0].train
    expected = {
        "user.age": ["30", None],
        "user.home.city": ["Oslo", None],
        "tags": ["olive_oil salt", None],
        "at.1": ["2.5", None],
        "orders.item": [None, "7 8"],
        "orders.price.mean": [None, "1.0"],
    }
    assert {name: cells(train)[name] for name in expected} == expected
    assert set(train.lists) == {"tags", "orders.item"}


def test_binary_columns_are_left_out_with_a_note(tmp_path):
    frame = TRAIN.assign(digest=b"\xc8\x01", image=[{"bytes": b"\xff", "path": "a.png"}] * len(TRAIN))
    inputs, notes = read(tmp_path, {"train.parquet": frame.to_parquet(), "test.csv": TEST})
    assert list(inputs.train.columns) == [*TRAIN, "image.path"]
    assert "binary data: digest in train.parquet" in notes


def test_a_dictionary_sheet_is_passed_over(tmp_path):
    dictionary = pd.DataFrame({"column": list(TRAIN), "meaning": "something"})
    inputs, notes = read(tmp_path, {"train.xlsx": workbook({"about": dictionary, "rows": TRAIN}), "test.csv": TEST})
    assert cells(inputs.train) == cells(TRAIN)
    assert "definitions: train.xlsx/about" in notes


def test_one_workbook_can_hold_the_whole_competition(tmp_path):
    shops = pd.DataFrame({"shop": list("ABCD"), "size": range(4)})
    inputs, _ = read(tmp_path, {"data.xlsx": workbook({"Train": TRAIN, "Test": TEST, "shops": shops})})
    assert [*map(cells, (inputs.train, inputs.test, inputs.side["shops"]))] == [*map(cells, (TRAIN, TEST, shops))]
