import pytest

from lymphstage.errors import InputError
from lymphstage.storage import atomic, read_json, write_table


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with atomic(path) as scratch:
            scratch.write_text("half")
            raise RuntimeError

    (path := tmp_path / "result").write_text("old")
    with pytest.raises(RuntimeError):
        write_half()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"result": "old"}


def test_text_does_not_become_a_formula_and_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "t.csv", ["a", "b", "c"], [{"a": "=1+1", "b": -0.5, "c": None}])
    assert (tmp_path / "t.csv").read_text() == "a,b,c\n'=1+1,-0.5,\n"


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "f.json").write_text('{"format": "lymphstage-finding/99"}')
    with pytest.raises(InputError, match="lymphstage-finding/99"):
        read_json(tmp_path / "f.json", "finding")
