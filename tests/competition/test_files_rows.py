import pandas as pd
import pytest
from files_kit import TEST, cells, read

from medalist.runtime.errors import InputError


def texts_read(tmp_path, texts, separator, order=("id", "y", "text"), end="\n"):
    """Write the texts with no quoting, and return them as read."""
    rows = [{"id": str(at), "y": str(at % 2), "text": text} for at, text in enumerate(texts)]
    lines = [separator.join(order), *(separator.join(row[name] for name in order) for row in rows)]
    return cells(read(tmp_path, {"train.csv": end.join(lines) + end, "test.csv": TEST})[0].train)["text"]


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("order", [("id", "y", "text"), ("text", "id", "y")])
@pytest.mark.parametrize("stray", [[0], [3, 9], [45], [49], [0, 1, 2, 3], range(0, 50, 2)])
def test_unclosed_quotation_marks_cost_no_row(separator, order, stray, tmp_path):
    texts = [f'"so good {at}' if at in stray else f"just fine {at}" for at in range(50)]
    assert texts_read(tmp_path, texts, separator, order) == texts


def test_an_unclosed_quotation_mark_before_megabytes_of_rows(tmp_path):
    texts = ['"open', *["word " * 200] * 9000]
    assert texts_read(tmp_path, texts, ",") == texts


def test_two_stray_marks_that_pair_up(tmp_path):
    texts = ["plain"] * 40 + ['"It was', "long ago", 'he said"', "plain"]
    assert texts_read(tmp_path, texts, "\t") == texts
    with pytest.raises(InputError, match="lines 42 and 44 make one cell of what look like rows"):
        texts_read(tmp_path, texts, ",")


def test_quoted_cells_of_several_lines_are_kept_beside_a_stray_mark(tmp_path):
    texts = ['"one\n2,1,two"', '"a ""b""\n\nc"', '"stray', '"x, y"', "plain"] * 8
    assert texts_read(tmp_path, texts, ",") == ["one\n2,1,two", 'a "b"\n\nc', '"stray', "x, y", "plain"] * 8


def test_a_single_column_keeps_its_rows(tmp_path):
    texts = ["one", '"two', "three", '"four', "five"]
    assert texts_read(tmp_path, texts, ",", ["text"]) == texts


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("order", [("id", "y", "text"), ("id", "text", "y")])
def test_a_carriage_return_in_a_cell_is_a_space(end, order, tmp_path):
    texts = ["plain"] * 5 + ["one\rtwo"] + ["plain"] * 30
    assert texts_read(tmp_path, texts, ",", order, end) == [text.replace("\r", " ") for text in texts]


@pytest.mark.parametrize("text", ['"open, and a comma', "a, comma"])
def test_a_row_that_cannot_be_mended_is_named(text, tmp_path):
    with pytest.raises(InputError, match=r"train\.csv: line 38 has 4 cells where the header has 3"):
        texts_read(tmp_path, ['"two\nlines"', *["plain"] * 34, text, "plain"], ",")


def test_a_stray_mark_in_the_header_is_named(tmp_path):
    rows = pd.DataFrame({"id": range(9), "y": 1, "text": "fine"}).to_csv(index=False, header=False)
    with pytest.raises(InputError, match="the header opens a quotation mark"):
        read(tmp_path, {"train.csv": f'id,y,"text\n{rows}9,0,"a"\n{rows}', "test.csv": TEST})
