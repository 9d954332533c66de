import os

import pydicom
import pytest

from lymphstage.intake.discovery import find_slides
from lymphstage.project import fingerprints
from lymphstage.project.fingerprints import SAMPLE_BYTES, Fingerprints, note_checksum
from lymphstage.project.slide_files import parts_of


@pytest.fixture
def identify(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "SETTLED_NS", -1)

    def identify(path):
        known = Fingerprints(tmp_path / "cache.json", tmp_path / "checksums")
        found = known.slide(path).fingerprint
        known.save()
        return found

    return identify


def change_a_byte(path, position):
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        with path.open("r+b") as file:
            file.seek(position)
            file.write(b"x")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("position", [0, SAMPLE_BYTES + 1, 2_999_999])
def test_an_edit_that_keeps_the_size_and_the_time_is_seen_and_a_touch_is_not(tmp_path, identify, position):
    (path := tmp_path / "s.tif").write_bytes(bytes(3_000_000))
    first = identify(path)
    note_checksum(path, tmp_path / "checksums")
    path.touch()
    assert identify(path) == first
    change_a_byte(path, position)
    edited = identify(path)
    note_checksum(path, tmp_path / "checksums")
    (tmp_path / "cache.json").unlink()
    assert first != edited == identify(path)


def test_an_unchanged_file_is_not_read_again(tmp_path, identify, monkeypatch):
    (path := tmp_path / "s.tif").write_text("slide")
    first = identify(path)
    monkeypatch.delattr(fingerprints, "sampled_fingerprint")
    assert identify(path) == first


def test_a_copied_archive_is_taken_on_its_samples_with_a_warning(tmp_path, identify, monkeypatch, caplog):
    monkeypatch.setattr(fingerprints, "MAX_VERIFIED_BYTES", 0)
    (path := tmp_path / "s.tif").write_bytes(bytes(3_000_000))
    first = identify(path)
    note_checksum(path, tmp_path / "checksums")
    change_a_byte(path, SAMPLE_BYTES + 1)
    assert identify(path) == first
    assert "compared by samples only" in caplog.text


def test_a_change_to_any_part_of_an_mrxs_slide_is_seen(tmp_path, identify):
    (tmp_path / "s").mkdir()
    for name in ("s.mrxs", "s/Slidedat.ini", "s/Data0000.dat"):
        (tmp_path / name).write_text(name)
    first = identify(tmp_path / "s.mrxs")
    change_a_byte(tmp_path / "s/Data0000.dat", 3)
    assert identify(tmp_path / "s.mrxs") != first


def test_a_dicom_slide_is_the_files_of_one_series(tmp_path):
    for name, series in {"a": "1.1", "b": "1.2", "c": "1.1"}.items():
        dataset = pydicom.Dataset()
        dataset.SeriesInstanceUID = series
        dataset.save_as(tmp_path / f"{name}.dcm", implicit_vr=True)
    assert [path.stem for path in parts_of(tmp_path / "c.dcm")] == ["a", "c"]
    assert [path.stem for path in find_slides(tmp_path)] == ["a", "b"]
