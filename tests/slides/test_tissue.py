import numpy as np
import pytest
from PIL import Image

from factories import GLASS, PINK, PURPLE, lossless_slide, noise
from lymphstage.errors import InputError
from lymphstage.project.settings import TissueSettings
from lymphstage.slides.annotations import read_tumour
from lymphstage.slides.geometry import Grid
from lymphstage.slides.tissue import TissueMask, read_given_mask, segment

SETTINGS = TissueSettings()


def test_pale_tissue_is_kept_beside_dark_tissue_and_black_and_specks_are_not():
    pixels, expected = np.full((200, 400, 3), GLASS, np.uint8), np.zeros((200, 400), bool)
    pixels[20:180, 20:200], pixels[20:180, 200:260], expected[20:180, 20:260] = PURPLE, (238, 212, 230), True
    pixels[90:110, 90:110] = GLASS
    pixels[:, 350:], pixels[100, 300] = (9, 0, 12), PINK
    np.testing.assert_array_equal(segment(pixels, 8, SETTINGS), expected)


@pytest.mark.parametrize(("colour", "tissue"), [(GLASS, False), ((0, 0, 0), False), (PINK, True)])
def test_a_slide_of_one_kind_is_not_split(colour, tissue):
    assert (segment(noise((50, 50)) // 64 + np.uint8(colour), 8, SETTINGS) == tissue).all()


def test_the_real_thumbnail_has_its_nodes_and_outlines_on_tissue(data):
    pixels = np.asarray(Image.open(data / "slides/patient_004_node_4_level8.png").convert("RGB"))
    grid = Grid(0.243 * 256, pixels.shape[:2])
    tissue = segment(pixels, grid.spacing_um, SETTINGS)
    outlined = grid.rasterise(read_tumour(data / "annotations/camelyon17/patient_004_node_4.xml", 0.243))
    assert outlined.any()
    assert tissue[outlined].all()
    assert tissue[[330, 290, 355, 330, 410, 455], [70, 140, 185, 250, 120, 200]].all()
    tissue[220:500, 30:335] = False
    # Of the black area and the edge strips, one beige speck of 62 µm is kept: it could be a cluster of cells.
    assert np.argwhere(tissue).tolist() == [[224, 4]]


@pytest.mark.parametrize("spacing_um", [7.2, 16, 64])
def test_no_tissue_is_lost_on_another_grid(spacing_um):
    tissue = np.random.default_rng(0).random((60, 60)) < 0.01
    mask, other = TissueMask(tissue, Grid(8, tissue.shape)), Grid(spacing_um, (70, 70), (-3, -3))
    assert mask.on(other)[other.cells_at(*mask.grid.centres_um(*np.nonzero(tissue)))].all()


def test_a_given_mask_is_scaled_to_the_slide(tmp_path):
    slide = lossless_slide(tmp_path / "s.tif", noise((320, 640)))
    given = np.zeros((40, 80), np.uint8)
    given[:20, 40:] = 1
    Image.fromarray(given).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_given_mask(tmp_path / "mask.png", slide, SETTINGS).tissue, given[::2, ::2])
    Image.fromarray(given.T).save(tmp_path / "mask.png")
    with pytest.raises(InputError, match="proportions"):
        read_given_mask(tmp_path / "mask.png", slide, SETTINGS)
