import json

import cv2
import numpy as np
import openslide
import pytest
import shapely
import tifffile

from factories import PINK, PURPLE, DarkSpotDetector, heat_of, mapped
from lymphstage.project.paths import exports
from lymphstage.project.settings import DetectionSettings
from lymphstage.report.exports import read_lesions, write_exports
from lymphstage.report.pictures import overlay, thumbnail
from lymphstage.slides.annotations import read_tumour
from lymphstage.slides.reader import Slide
from lymphstage.staging.detections import detect
from scanners import write_mrxs


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A ring of tumour with an island in it, on a slide whose bounds start at (3840, 8960) µm."""
    folder, pixels = tmp_path_factory.mktemp("exports"), np.full((1024, 1280, 3), PINK, np.uint8)
    for radius, colour in ((400, PURPLE), (250, PINK), (80, PURPLE)):
        cv2.circle(pixels, (700, 500), radius, colour, -1)
    write_mrxs(folder / "s.mrxs", pixels, 0.5, corner_tiles=(30, 70), canvas_tiles=(400, 800))
    slide = Slide(folder / "s.mrxs")
    heat = mapped(DarkSpotDetector(), slide, 8, skip_below=0.5)
    write_exports(paths := exports(folder, "s"), heat, detect(heat, DetectionSettings()), 0.5)
    return slide, heat, paths


@pytest.mark.parametrize("kind", [0, 1], ids=["qupath", "asap"])
def test_exported_outlines_come_back_as_the_maps_own_cells(exported, kind):
    slide, heat, paths = exported
    tumour = read_tumour(paths[kind], slide.frame)
    centres = heat.grid.centres_um(*np.indices(heat.grid.shape))
    np.testing.assert_array_equal(shapely.contains_xy(tumour, *centres), heat.likelihood >= 0.5)
    assert shapely.contains_xy(tumour, 3840 + np.array([350, 430, 510]), 8960 + 250).tolist() == [True, False, True]


def test_the_exported_lesions_are_read_back_in_their_places_on_the_slide(exported):
    _, heat, paths = exported
    ring, island = (lesion.area_um for lesion in read_lesions(paths[0], heat.mpp, heat.shown_from_um))
    assert island.centroid.coords[0] == pytest.approx((3840 + 350, 8960 + 250), abs=4)
    centres = heat.grid.centres_um(*np.indices(heat.grid.shape))
    np.testing.assert_array_equal(shapely.contains_xy(ring | island, *centres), heat.likelihood >= 0.5)


def test_the_geojson_counts_from_the_bounds_and_is_valid_unclassified_and_measured(exported):
    features = json.loads(exported[2][0].read_text())["features"]
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert all(shape.is_valid for shape in shapes)
    assert [shape.geom_type for shape in shapes[:3]] == ["Polygon", "Polygon", "Point"]
    assert shapes[0].centroid.coords[0] == pytest.approx((700, 500), abs=4)
    assert features[0]["properties"]["measurements"]["Area µm^2"] == pytest.approx(shapes[0].area / 4)
    assert not any("classification" in feature["properties"] for feature in features)


def test_the_map_and_its_final_cells_open_as_pyramids_with_their_pixel_size(exported):
    _, heat, paths = exported
    assert not heat.final.all()
    for path, expected in zip(paths[2:], (heat.likelihood, heat.final), strict=True):
        file = openslide.OpenSlide(path)
        assert (float(file.properties["openslide.mpp-x"]), file.level_count) == (8, 2)
        np.testing.assert_allclose(
            np.asarray(file.read_region((0, 0), 0, file.dimensions))[..., 0] / 255, expected, atol=0.002
        )


def test_asap_can_read_the_map_and_finds_one_scale_for_both_sides(tmp_path):
    width_px, height_px, cell_px = 9472, 21057, 32
    likelihood = np.zeros((-(-height_px // cell_px), -(-width_px // cell_px)))
    likelihood[100:110, 50:60] = 1
    heat = heat_of(likelihood)
    write_exports(paths := exports(tmp_path, "s"), heat, detect(heat, DetectionSettings()), 0.5)
    for path in paths[2:]:
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            assert page.compression == tifffile.COMPRESSION.LZW
            assert width_px // page.imagewidth == height_px // page.imagelength == cell_px


def test_the_overlay_is_red_on_the_tumour_and_clear_off_it(exported):
    slide, heat, _ = exported
    base = thumbnail(slide)
    pixels = overlay(base, heat, detect(heat_of([[0]]), DetectionSettings())).pixels
    assert pixels[500, 700, 0] > 150 > base.pixels[500, 700, 0]
    np.testing.assert_array_equal(pixels[:50], base.pixels[:50])
