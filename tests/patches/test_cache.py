import numpy as np
import pytest
import shapely

from factories import all_tissue, lossless_slide
from lymphstage.errors import InputError
from lymphstage.patches.cache import Label, PatchCache, Truth, write_cache
from lymphstage.patches.sampling import Sampler
from lymphstage.project.settings import CacheSettings, Method

REACH = 186
SHAPE = (3000, 4000)
SMALL, LARGE = shapely.box(1700, 100, 1800, 300), shapely.box(0, 400, 1400, 1500)


@pytest.fixture(scope="module")
def pixels():
    """An image whose every pixel spells out its own position."""
    rows, columns = np.indices(SHAPE)
    # The offset keeps the first corner from being black, which would count as unscanned.
    return np.stack([rows % 256, columns % 256, 16 + rows // 256 * 16 + columns // 256], axis=2).astype(np.uint8)


def position_of(patch):
    low_row, low_column, high = patch[REACH, REACH].tolist()
    return (high // 16 - 1) * 256 + low_row, high % 16 * 256 + low_column


@pytest.fixture(scope="module")
def cache_of(pixels, tmp_path_factory):
    slide = lossless_slide(tmp_path_factory.mktemp("slide") / "s.tif", pixels)

    def cache_of(*lesions, exhaustive=True, max_mb=12):
        path = tmp_path_factory.mktemp("cache") / "c.h5"
        truth = Truth(all_tissue(slide), shapely.MultiPolygon(lesions), exhaustive)
        write_cache(path, slide.view(0.5), truth, REACH, CacheSettings(max_mb=max_mb))
        return PatchCache(path)

    return cache_of


@pytest.mark.parametrize("max_mb", [12, 300])
@pytest.mark.parametrize("label", [Label.NORMAL, Label.TUMOUR])
def test_patches_are_the_slides_pixels_at_fresh_positions_with_the_right_label(cache_of, pixels, label, max_mb):
    cache, rng = cache_of(SMALL, LARGE, max_mb=max_mb), np.random.default_rng(0)
    padded = np.pad(pixels, [(REACH, REACH), (REACH, REACH), (0, 0)], constant_values=255)
    positions = set()
    for _ in range(100):
        patch, labels = cache.read(*cache.draw_position(label, rng), REACH)
        row, column = position_of(patch)
        positions.add((row, column))
        np.testing.assert_array_equal(patch, padded[row : row + 2 * REACH + 1, column : column + 2 * REACH + 1])
        assert labels[REACH, REACH] == label
        assert shapely.dwithin(SMALL | LARGE, shapely.Point(column / 2 + 0.25, row / 2 + 0.25), 0.36) == (
            label == Label.TUMOUR
        )
    assert len(positions) == 100
    assert cache.path.stat().st_size <= max_mb * 1e6


def test_a_small_lesion_is_kept_whole_when_little_else_fits(cache_of):
    cache = cache_of(SMALL, LARGE, max_mb=3)
    assert cache.area_px(Label.TUMOUR) == pytest.approx(SMALL.area / 0.25, rel=0.01)


def test_a_lesion_smaller_than_a_pixel_is_sampled(cache_of):
    cache = cache_of(shapely.box(1000.1, 700.1, 1000.2, 700.2))
    patch, _ = cache.read(*cache.draw_position(Label.TUMOUR, np.random.default_rng(0)), REACH)
    assert position_of(patch) == (1400, 2000)


def test_a_slide_with_unmarked_lesions_supplies_no_normal_tissue(cache_of):
    cache = cache_of(SMALL, exhaustive=False)
    _, labels = cache.read(*cache.draw_position(Label.TUMOUR, np.random.default_rng(0)), REACH)
    assert cache.area_px(Label.NORMAL) == 0
    assert set(np.unique(labels)) == {Label.UNKNOWN, Label.TUMOUR}
    with pytest.raises(InputError, match="train slides of 'breast' hold no normal tissue"):
        Sampler({"breast": [cache]}, Method(), "train")


def test_sampling_balances_datasets_classes_and_slides(cache_of):
    small, large = cache_of(SMALL), cache_of(LARGE)
    sampler = Sampler({"a": [small, large], "b": [cache_of(shapely.box(1700, 1000, 1800, 1100))]}, Method(), "train")
    draws = [sampler.draw(index, [0], REACH) for index in range(1000)]
    rows = np.array([position_of(patch)[0] for patch, labels in draws if labels[REACH, REACH] == Label.TUMOUR])
    columns = np.array([position_of(patch)[1] for patch, labels in draws if labels[REACH, REACH] == Label.TUMOUR])
    assert len(rows) == 200
    assert ((columns > 3000) & (rows > 1000)).sum() == 100
    assert 35 < (rows < 700).sum() < 65


def test_rehearsal_takes_its_share_and_leaves_the_classes_theirs(cache_of):
    side = 2 * REACH + 21
    stored = [(np.zeros((side, side, 3), np.uint8), np.zeros((side, side), np.uint8))]
    sampler = Sampler({"a": [cache_of(LARGE)]}, Method(rehearsal={"share": 0.5}), "train", stored=stored)
    labels = np.array([sampler.draw(index, [0], REACH)[1] for index in range(100)])
    assert np.bincount(labels[:, REACH, REACH]).tolist() == [50, 40, 10]
