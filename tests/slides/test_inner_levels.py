"""JPEG and JPEG 2000 slides that have no smaller levels of their own."""

from collections import Counter

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from pydicom import uid

from dicom_forms import dicom_series, jpeg_2000, save_series
from factories import GLASS, PINK, noise
from lymphstage.errors import SlideError
from lymphstage.project.settings import TissueSettings
from lymphstage.slides import files
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import find_tissue
from tiff_forms import FORMS, GREY_PLANES, as_ycbcr, reduced, write_ome, write_pages

# Five by five whole tiles, and a part of another along two edges.
SHAPE = 1328, 1392


def flat(**options):
    options = {"compression": "jpeg2000", "factors": (1,)} | options
    return lambda folder, pixels: write_ome(folder / "s.ome.tif", pixels, **options)


def flat_dicom(folder, pixels):
    series = dicom_series(pixels, lambda tile: jpeg_2000(as_ycbcr(tile)), syntax=uid.JPEG2000, label="YBR_FULL")
    return save_series(folder / "s", list(series)[:1])


SPOILT = FORMS["TIFF, JPEG 2000 with spoilt levels"]
WITHOUT_LEVELS = {
    "spoilt levels": SPOILT,
    "16 bits": flat(convert=lambda rgb: rgb * np.uint16(257)),
    "grey planes": flat(**GREY_PLANES, metadata={"axes": "CYX"}),
    "too few wavelets": flat(compressionargs={"resolutions": 2}),
    "DICOM": flat_dicom,
    "JPEG, one smaller level": flat(compression="jpeg", factors=(1, 2)),
    "JPEG, grey planes": flat(compression="jpeg", **GREY_PLANES, metadata={"axes": "CYX"}),
    "DICOM, JPEG": lambda folder, pixels: save_series(folder / "s", list(dicom_series(pixels))[:1]),
}


@pytest.fixture(autouse=True)
def small_cache(monkeypatch):
    monkeypatch.setattr(files, "CACHE_BYTES", 400_000)


@pytest.fixture(scope="module")
def node():
    pixels = np.full((*SHAPE, 3), GLASS, np.uint8)
    pixels[160:1120, 192:1152] = PINK
    pixels[160:1120, 192:1152] -= cv2.resize(noise((15, 15))[..., :1] // 8, (960, 960))[..., None]
    return pixels


@pytest.mark.parametrize("form", WITHOUT_LEVELS)
def test_each_level_is_the_mean_of_the_finest_and_gives_the_mask_of_a_plain_pyramid(tmp_path, node, form):
    with Slide(WITHOUT_LEVELS[form](tmp_path, node)) as slide:
        assert slide.scan.scales == [1, 2, 4, 8, 16]
        finest = slide.read_level(0, 0, 0, SHAPE)
        assert np.abs(finest - node.astype(int)).mean() < 2
        for level, factor in enumerate((2, 4, 8, 16), start=1):
            means = reduced(finest, factor).astype(int)
            errors = np.abs(slide.read_level(level, 0, 0, means.shape[:2]) - means)
            assert errors.mean() < 2
            assert max(errors[-2:].max(), errors[:, -2:].max()) < 6
        found = find_tissue(slide, TissueSettings()).tissue
    with Slide(write_pages(tmp_path / "lossless.tif", node)) as slide:
        plain = find_tissue(slide, TissueSettings()).tissue
    assert plain.any()
    assert (found >= plain).all()
    assert (found <= cv2.dilate(plain.view(np.uint8), np.ones((3, 3), np.uint8))).all()


def test_a_slide_that_outgrows_the_cache_is_decoded_once_for_its_mask_and_its_map(tmp_path, node, monkeypatch):
    path = flat()(tmp_path, node[:1280, :1280] - noise((1280, 1280)) // 64)
    whole, decode = Counter(), imagecodecs.jpeg2k_decode

    def counting(data, **options):
        whole[data] += not options.get("skipres")
        return decode(data, **options)

    monkeypatch.setattr(imagecodecs, "jpeg2k_decode", counting)
    monkeypatch.setitem(tifffile.TIFF.DECOMPRESSORS._codecs, tifffile.COMPRESSION.JPEG2000, counting)
    with Slide(path) as slide:
        find_tissue(slide, TissueSettings())
        slide.read_level(0, 0, 0, (1280, 1280))
    assert list(whole.values()) == [1] * 25


def test_a_damaged_tile_fails_the_overview(tmp_path, node):
    path = flat()(tmp_path, node)
    with Slide(path) as slide:
        level = slide.scan.levels[0]
        row, column = next(tile for tile in np.ndindex(5, 5) if tile not in level.sampled_tiles())
    with path.open("r+b") as file:
        file.seek(level.planes[0].offsets[row, column] + 20)
        file.write(bytes(100))
    with pytest.raises(SlideError, match="is damaged"), Slide(path) as slide:
        find_tissue(slide, TissueSettings())
