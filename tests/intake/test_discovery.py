"""Every file that could be a slide is taken for one."""

import os
from zipfile import ZipFile

import numpy as np
import pytest
import tifffile
from PIL import Image

from lymphstage.intake.discovery import find_slides

COLOUR, GREY = np.zeros((16, 16, 3), np.uint8), np.zeros((16, 16), np.uint8)


def found(folder):
    return sorted(str(path.relative_to(folder)) for path in find_slides(folder))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content) if isinstance(content, bytes) else tifffile.imwrite(path, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((f"a.{suffix}", b"") for suffix in ("btf", "qptiff", "VSI", "isyntax", "kfb", "svs.gz", "svs.part")),
        ("no_suffix", COLOUR),
        ("scan.2027", COLOUR),
        ("a.export", b"ZISRAWFILE"),
        ("a.export", b'<DataObject ObjectType="DPUfsImport"/>'),
        ("IM0001", bytes(128) + b"DICM"),
        ("a.new_scanner", bytes(600_000)),
        ("case7_axillary_tissue.tif", COLOUR),
        ("case7_soft_tissue.svs", b""),
        ("face_mask.tif", COLOUR),
        ("broken_tissue.tif", b"II"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slide_is_known_by_its_suffix_or_its_content(tmp_path, name, content):
    write(tmp_path / name, content)
    assert found(tmp_path) == [name]


def test_other_files_are_passed_over_and_named_unless_they_are_plainly_no_images(tmp_path, caplog):
    files = {"a.svs": b"", "a.svs.xml": b"", "notes.txt": b"", "._a.svs": b"", "a.h5": bytes(600_000)}
    files |= {"a_mask.tif": COLOUR, "b_tissue.tif": GREY, "README": b"text"}
    for name, content in files.items():
        write(tmp_path / name, content)
    Image.new("RGB", (3000, 2000)).save(tmp_path / "a.jpg")
    Image.new("RGB", (300, 200)).save(tmp_path / "label.png")
    assert found(tmp_path) == ["a.svs"]
    assert caplog.messages == ["Passed over 5 files as no slide: README, a.jpg, a_mask.tif, b_tissue.tif, label.png"]


def test_a_large_picture_a_zipped_slide_and_a_dangling_link_are_slides(tmp_path):
    Image.new("RGB", (3000, 2000)).save(tmp_path / "a.jpg")
    for name, member in (("slides.zip", "b.svs"), ("outlines.zip", "b.xml")):
        with ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "")
    (tmp_path / "c.svs").symlink_to(tmp_path / "unmounted")
    assert found(tmp_path) == ["a.jpg", "c.svs", "slides.zip"]


def test_a_slide_of_many_files_is_found_once(tmp_path, caplog):
    for name in ("a.mrxs", "a/Data0000.dat", "b.vsi", "_b_/stack1/frame_t.ets", "c.ome.zarr/0/0", "c.ome.zarr/0/1"):
        write(tmp_path / name, bytes(600_000))
    assert (found(tmp_path), caplog.messages) == (["a.mrxs", "b.vsi", "c.ome.zarr"], [])


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert found(tmp_path) == []
