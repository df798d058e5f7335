import pytest

from medalist.runtime.files import atomic, read_json, write_json


def test_a_file_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "deep/value.json"
    write_json(path, {"血糖": 1})
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("{")
        assert read_json(path) == {"血糖": 1}
        raise KeyboardInterrupt
    assert read_json(path) == {"血糖": 1}
    assert list(path.parent.iterdir()) == [path]
