import gzip
import io
import subprocess
import sys

import pandas as pd
import pytest
from files_kit import zipped

from medalist.competition.files.limits import MAX_CELL_BYTES, MAX_CLASSES, MAX_COLUMNS
from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.runtime.errors import InputError


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def workbook(frame):
    content = io.BytesIO()
    frame.to_excel(content, index=False, startrow=2)
    return content.getvalue()


def priced(frame, spell):
    return frame.assign(**{"Unit Price": frame["Unit Price"].map(spell)})


FORMS = {
    "tsv": (".tsv", lambda frame: csv(frame, sep="\t")),
    "zip": (".csv.zip", lambda frame: zipped({"train.csv": csv(frame), "__MACOSX/._train.csv": "junk"})),
    "gzip": (".csv.gz", lambda frame: gzip.compress(csv(frame).encode())),
    "parquet": (".parquet", lambda frame: frame.to_parquet()),
    "xlsx": (".xlsx", workbook),
    "pipes": (".csv", lambda frame: csv(frame, sep="|")),
    "decimal commas": (".csv", lambda frame: csv(frame, sep=";", decimal=",")),
    "quoted decimal commas": (".csv", lambda frame: csv(frame, decimal=",")),
    "thousands": (".csv", lambda frame: csv(priced(frame, "${:,.2f}".format))),
    "european thousands": (
        ".csv",
        lambda frame: csv(priced(frame, lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", ".")), sep=";"),
    ),
    "byte-order mark": (".csv", lambda frame: csv(frame).encode("utf-8-sig")),
    "latin-1": (".csv", lambda frame: csv(frame).encode("latin-1")),
    "utf-16": (".csv", lambda frame: csv(frame, sep="\t").encode("utf-16")),
    "hard spaces": (".csv", lambda frame: csv(frame).replace(" ", "\xa0")),
    "totals": (".csv", lambda frame: csv(frame) + "Total,270000,2500,,,,,,\n"),
    "crlf": (".csv", lambda frame: csv(frame, lineterminator="\r\n")),
    "cr": (".csv", lambda frame: csv(frame, lineterminator="\r")),
    "empty rows": (".csv", lambda frame: "\n\n" + csv(frame).replace("\n", "\n\n,,,,,,,,\n  \n", 3)),
    "title": (".csv", lambda frame: "Churn export\n\nMade on 2024-01-01, by hand\n" + csv(frame)),
    "padded title": (".csv", lambda frame: "Churn export,,,,,,,,\n" + csv(frame)),
    "trailing separator": (".csv", lambda frame: csv(frame, lineterminator=",\n")),
    "repeated header": (".csv", lambda frame: csv(frame[:30]) + csv(frame[30:])),
    "saved index": (".csv", lambda frame: frame.to_csv()),
    "day first": (".csv", lambda frame: csv(frame, date_format="%d/%m/%Y")),
    "month first": (".csv", lambda frame: csv(frame, date_format="%m/%d/%y")),
    "month names": (".csv", lambda frame: csv(frame, date_format="%d %b %Y")),
    "compact dates": (".csv", lambda frame: csv(frame, date_format="%Y%m%d")),
    "chinese dates": (".csv", lambda frame: csv(frame, date_format="%Y年%m月%d日")),
    **{blank: (".csv", lambda frame, blank=blank: csv(frame, na_rep=blank)) for blank in ("NA", "#N/A", "?", "null")},
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_of_the_training_file_gives_the_same_competition(form, tables, load, assert_same):
    suffix, spell = FORMS[form]
    files = {"train" + suffix: spell(tables["train"]), "test": tables["test"], "sample": tables["sample"]}
    assert_same(load(files), load(tables))


def test_the_clean_file_is_read_right(tables, load):
    competition = load(tables)
    whole = pd.concat([tables["train"], tables["test"]], ignore_index=True).drop(columns=["id", "churn"])
    assert competition.kinds == {
        **{"Unit Price": "number", "age": "number", "day": "date", "city": "category"},
        **{"cabin": "key", "member": "number", "comment": "text"},
    }
    pd.testing.assert_frame_equal(competition.rows.astype(whole.dtypes), whole)
    assert competition.labels[:, 0].tolist() == (tables["train"]["churn"] == "yes").tolist()


def test_latin_1_is_not_taken_for_a_similar_code_page(load):
    rows = [f"{at},{city},the café was very slow" for at, city in enumerate(["São Paulo", "Zürich", "Málaga"] * 20)]
    train, test = "id,city,note,y\n" + "".join(f"{row},{len(row)}\n" for row in rows), "id,city,note\n99,São Paulo,ok\n"
    competition = load({"train": train.encode("latin-1"), "test": test.encode("latin-1")})
    assert list(competition.rows["city"].cat.categories) == ["Málaga", "São Paulo", "Zürich"]


def test_gbk_with_chinese_headers(load):
    reviews = [f"味道很好，送餐速度也很快，第{at}次购买" for at in range(40)]
    table = pd.DataFrame(
        {"编号": range(40), "评论": reviews, "性别": ["男", "女"] * 20, "血糖": [5.5, 6.1, 7.2, 4.9] * 10}
    )
    files = {"训练集": table[:30], "测试集": table[30:].drop(columns="血糖")}
    competition = load({name: csv(frame).encode("gbk") for name, frame in files.items()})
    assert (competition.kinds, competition.task.targets) == ({"评论": "text", "性别": "category"}, ("血糖",))
    assert competition.rows["评论"].tolist() == reviews


def test_headers_that_differ_in_case_and_spaces(tables, load, assert_same):
    shouted = tables["test"].rename(columns=lambda name: f" {name.upper().replace(' ', '_')} ")
    assert_same(load(tables | {"test": shouted}), load(tables))


def test_one_download_with_zips_inside_is_read_in_place(tables, load, assert_same, tmp_path):
    inner = {f"data/{name}.csv.zip": zipped({f"{name}.csv": csv(frame)}) for name, frame in tables.items()}
    expected = load({"churn-2024.zip": zipped(inner | {"description.txt": "About the data"})})
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["churn-2024.zip"]
    assert_same(load_competition(Source(input=tmp_path / "input0/churn-2024.zip")), expected)
    assert_same(load(tables | {"churn-2024.zip": zipped(inner)}), expected)
    assert_same(load(tables), expected)


def test_dataframes_give_what_their_files_give_and_are_not_changed(tables, load, assert_same):
    copies = {name: frame.copy() for name, frame in tables.items()}
    assert_same(load_competition(Source(**tables)), load(tables))
    assert all(tables[name].equals(copies[name]) for name in tables)
    indexed = {name: frame.set_index("id") for name, frame in tables.items()}
    assert_same(load_competition(Source(**indexed)), load(tables))


def test_labels_in_a_file_of_their_own(tables, load, assert_same):
    train = tables["train"]
    files = {"train_values": train.drop(columns="churn"), "train_labels": train[["id", "churn"]][::-1]}
    assert_same(load(files | {"test_values": tables["test"]}), load(tables))


def test_two_training_files_are_a_question(tables, load):
    files = tables | {"train_v2": tables["train"][:40]}
    with pytest.raises(InputError, match=r"train\.csv or train_v2\.csv.*--train"):
        load(files)
    assert load(files, train="train_v2.csv").n_train == 40


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({}, {"train": "tarin.csv"}, r"no file 'tarin.csv'.*train\.csv"),
        ({}, {"target": "chrun"}, r"train\.csv.*'chrun'.*churn"),
        ({}, {"id": "ident"}, r"test\.csv.*'ident'"),
        ({}, {"drop": ["citty"]}, r"'citty'.*city"),
        ({}, {"kinds": {"city": "words"}}, r"'words'.*category"),
        ({}, {"metric": "aucc"}, r"metric 'aucc'.*auc"),
        ({}, {"task": "sorting"}, r"task 'sorting'.*regression"),
        ({}, {"encoding": "utf-9"}, r"no encoding 'utf-9'"),
        ({}, {"weight": "city"}, r"train\.csv: the weights in 'city'"),
        ({}, {"metric": "rmse", "target": "city"}, r"target city.*does not fit the metric rmse"),
        ({"train": "id,age,churn\n1,20,no\n2,30,no\n"}, {}, r"train\.csv.*'churn' has only one value, 'no'"),
        ({"test": "id,age\n"}, {}, r"test\.csv has a header but no rows"),
        (
            {"test": "id,age\nno.,years\n" + "61,20\n" * 10},
            {},
            r"test\.csv: the row under the header has 'no.', 'years'",
        ),
        ({"test": ""}, {}, r"test\.csv is empty"),
        ({"test": "id,age\n61,1\n62,2,3,4\n63,3\n64,4\n"}, {}, r"test\.csv: line 3 has 4 cells.*62,2,3,4"),
        ({"sample": "id,churn\n999,0.5\n"}, {}, r"sample\.csv asks for 1 ids.*'999'"),
        ({"more.zip": b"PK\x03\x04 cut short"}, {}, r"more\.zip cannot be read"),
        ({"t.parquet": b"PAR1 cut short"}, {"test": "t.parquet"}, r"t\.parquet cannot be read"),
        ({"t.xlsx": b"no workbook"}, {"test": "t.xlsx"}, r"t\.xlsx cannot be read"),
        ({"t.csv.gz": gzip.compress(b"id,age\n" * 99)[:-12]}, {"test": "t.csv.gz"}, r"t\.csv\.gz cannot be read"),
    ],
)
def test_bad_input_names_the_cause(files, settings, message, tables, load):
    with pytest.raises(InputError, match=message):
        load(tables | files, **settings)


def test_missing_files(tables, load, tmp_path):
    with pytest.raises(InputError, match=r"has 'test' in its name \(found: train\.csv\). Set --test"):
        load({"train": tables["train"]})
    with pytest.raises(InputError, match="no input folder"):
        load_competition(Source(input=tmp_path / "absent"))


CAPPED = """
import resource, sys
from medalist.competition.load import Source, load_competition
from medalist.runtime.errors import InputError
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for folder in sys.argv[1:]:
    try:
        load_competition(Source(input=folder))
    except InputError as error:
        print(error)
"""


def test_limits_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    huge, deep = bytearray(zipped({"train.csv": "id,x,y\n" * 9})), zipped({"train.csv": "id,x,y\n"})
    size = huge.rfind(b"PK\x01\x02") + 24
    huge[size : size + 4] = (4_000_000_000).to_bytes(4, "little")
    for _ in range(3):
        deep = zipped({"inner.zip": deep})
    classes = "".join(f"{at},{at % 7},c{at // 2}\n" for at in range(2 * MAX_CLASSES + 2))
    cases = [
        ("train.zip", bytes(huge), "unpacks to at least 4.0 GB, over half of the 3.2 GB"),
        ("train.zip", deep, "more than 3 archives deep"),
        ("train.csv", (",".join(f"c{at}" for at in range(MAX_COLUMNS + 1)) + "\n").encode() * 3, "has 50,001 columns"),
        ("train.csv", b"id,x,y\n" + b"1,2,3\n" * 40 + b"2," + b"a" * (MAX_CELL_BYTES + 1) + b",0\n", "a cell of over"),
        ("train.csv", b'id,x,y\n1,"' + b"2,3,4\n" * 2_000_000, "a quotation mark that is not closed"),
        ("train.csv", f"id,x,y\n{classes}".encode(), "has 10,001 classes"),
    ]
    folders = [tmp_path / str(at) for at in range(len(cases))]
    for folder, (name, content, _) in zip(folders, cases, strict=True):
        folder.mkdir()
        (folder / name).write_bytes(content)
        (folder / "test.csv").write_text("id,x\n100000,2\n100001,3\n")
    done = subprocess.run([sys.executable, "-c", CAPPED, *folders], capture_output=True, text=True, check=True)
    for line, (_, _, message) in zip(done.stdout.splitlines(), cases, strict=True):
        assert message in line
