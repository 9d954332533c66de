from dataclasses import astuple

import cv2
import numpy as np
import pytest
import torch

from factories import (
    DEVICES,
    GLASS,
    PINK,
    PURPLE,
    SLIM,
    DarkSpotDetector,
    lossless_slide,
    mapped,
    noise,
    patch_by_patch,
    random_network,
)
from lymphstage.errors import InputError
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.inference.tiling import Tiler
from lymphstage.project.settings import DetectionSettings, NetworkSettings, TissueSettings
from lymphstage.slides.tissue import find_tissue
from lymphstage.staging.detections import detect
from lymphstage.staging.findings import Finding


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("settings", "orientations", "shape"), [(NetworkSettings(), 1, (70, 100)), (SLIM, 8, (90, 75))]
)
def test_a_tiled_map_equals_the_patch_by_patch_map(tmp_path, monkeypatch, settings, orientations, shape, device):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    network, pixels = random_network(settings), noise(shape)
    heat = mapped(network, lossless_slide(tmp_path / "s.tif", pixels), orientations, tile_px=48, device=device)
    expected = patch_by_patch(network, pixels, heat.grid, 279, orientations)
    assert np.ptp(np.log(expected)) > 0.5
    np.testing.assert_allclose(heat.likelihood, expected, rtol=2e-3, atol=1e-30)


@pytest.mark.parametrize("orient", [np.rot90, np.fliplr, lambda image: np.rot90(image, 2)])
def test_turning_a_slide_turns_its_map(tmp_path, orient):
    network, pixels = random_network(), noise((205, 331))
    plain = mapped(network, lossless_slide(tmp_path / "a.tif", pixels), 8, tile_px=192).likelihood
    turned = mapped(network, lossless_slide(tmp_path / "b.tif", orient(pixels)), 8, tile_px=256).likelihood
    assert np.ptp(np.log(plain)) > 0.5
    np.testing.assert_allclose(turned, orient(plain), rtol=2e-3)


@pytest.mark.parametrize(
    ("mpp", "downsamples"),
    [
        (0.226, (1, 2, 4)),
        (0.243, (1, 2, 32)),
        (0.263, (1, 2)),
        (0.25, (1, 4, 16)),
        (0.33, (1, 2)),
        (0.5, (1,)),
        (0.7, (1,)),
    ],
)
def test_planted_lesions_are_detected_at_their_level_0_coordinates(tmp_path, mpp, downsamples):
    height, width, half = (round(um / mpp) for um in (450, 700, 15))
    planted = [(half, half), (width // 3, height // 2), (width - half, height // 3), (width * 2 // 3, height - half)]
    pixels = np.full((height, width, 3), PINK, np.uint8)
    for x, y in planted:
        pixels[y - half : y + half, x - half : x + half] = PURPLE
    slide = lossless_slide(tmp_path / "s.tif", pixels, mpp, downsamples)
    mapped(DarkSpotDetector(), slide, 8, mask=find_tissue(slide, TissueSettings())).save(tmp_path / "map.h5")

    heat = LikelihoodMap.load(tmp_path / "map.h5")
    detect(heat, DetectionSettings()).save(tmp_path / "d.csv", heat.mpp)
    found = sorted(np.loadtxt(tmp_path / "d.csv", delimiter=",")[:, 1:].tolist())
    np.testing.assert_allclose(found, sorted(planted), atol=heat.grid.spacing_um / 2 / mpp + 2, rtol=0)


def test_the_map_is_zero_off_tissue(tmp_path):
    pixels = np.full((1600, 1600, 3), GLASS, np.uint8)
    pixels[:320, :320] = pixels[-320:, -320:] = PINK
    slide = lossless_slide(tmp_path / "s.tif", pixels)
    likelihood = mapped(DarkSpotDetector(), slide, tile_px=4096, mask=find_tissue(slide, TissueSettings())).likelihood
    assert likelihood[:20, :20].all()
    assert likelihood[-20:, -20:].all()
    assert np.count_nonzero(likelihood) <= 2 * 22**2


def test_damaged_weights_give_no_map(tmp_path):
    network = random_network()
    network.head.bias.data[0] = np.nan
    with pytest.raises(InputError, match="damaged"):
        mapped(network, lossless_slide(tmp_path / "s.tif", noise((64, 64))))


@pytest.mark.parametrize("seed", range(20))
def test_tiles_cover_each_tissue_cell_once_within_their_size(seed):
    rng = np.random.default_rng(seed)
    tissue, side = rng.random(rng.integers(1, 90, 2)) < rng.choice([0, 0.005, 0.5]), rng.integers(1, 40)
    covered = np.zeros(tissue.shape, int)
    for tile in Tiler(side, border=rng.uniform(0, 17), overhead=1).tiles_over(tissue):
        assert tissue[tile].any()
        assert max(covered[tile].shape) <= side
        covered[tile] += 1
    assert (covered[tissue] == 1).all()


def test_two_specks_in_opposite_corners_get_a_tile_each():
    tissue = np.zeros((100, 100), bool)
    tissue[:3, :3] = tissue[-3:, -3:] = True
    assert [tissue[tile].shape for tile in Tiler(128, 16.4, 40).tiles_over(tissue)] == [(3, 3), (3, 3)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("seed", "quantile", "has_lesions"), [(0, 0.9, True), (1, 0.7, True), (2, 1, False), (3, 1, False)]
)
def test_skipping_orientations_changes_no_detection_region_or_score(tmp_path, seed, quantile, has_lesions, device):
    slide = lossless_slide(
        tmp_path / "s.tif", cv2.resize(noise((8, 10), seed), (640, 512), interpolation=cv2.INTER_CUBIC)
    )
    network = random_network(seed=seed)
    image = torch.from_numpy(slide.view(0.5).read(-139, -139, (775, 903))).permute(2, 0, 1) / 255
    with torch.no_grad():
        # Spread the log-odds around zero, so that the orientations disagree about many cells.
        network.head.weight *= 2 / network(image[None]).std()
        network.head.bias[0] += network(image[None]).quantile(quantile) - (2 if has_lesions else -1)
    full, skipped = (mapped(network, slide, 8, device=device, skip_below=below) for below in (0, 0.5))

    assert (full.final.all(), 0 < skipped.final.mean() < 0.9) == (True, True)
    np.testing.assert_allclose(skipped.likelihood[skipped.final], full.likelihood[skipped.final], rtol=2e-3)
    assert full.likelihood[~skipped.final].max() < min(0.5, full.likelihood.max())
    expected, found = (detect(heat, DetectionSettings(radius_um=40)) for heat in (full, skipped))
    assert bool(len(expected.x_um)) == has_lesions
    np.testing.assert_array_equal((found.x_um, found.y_um), (expected.x_um, expected.y_um))
    expected, found = (Finding.of(heat, 0.5) for heat in (full, skipped))
    assert (found.score, *astuple(found.largest)) == pytest.approx(
        (expected.score, *astuple(expected.largest)), rel=2e-3
    )
    with pytest.raises(InputError, match=r"exact only from 0\.5 up"):
        detect(skipped, DetectionSettings(threshold=0.4))
