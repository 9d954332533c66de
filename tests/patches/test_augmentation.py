import colorsys

import numpy as np
import pytest
import torch
from scipy import ndimage

from lymphstage.patches.augmentation import UNCHANGED, augment, blur, recolour, stretch_contrast, warp
from lymphstage.patches.labels import cell_labels
from lymphstage.project.settings import AugmentationSettings, NetworkSettings, TrainingSettings, reach_px


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_mirrors_and_turns_give_each_of_the_eight_orientations():
    image = torch.rand(3, 281, 281, generator=seeded())
    mirrored, turns = torch.arange(8) >= 4, torch.arange(8.0) % 4
    warped, _ = warp(image.expand(8, -1, -1, -1), torch.zeros(8, 281, 281), 279, mirrored, turns, torch.ones(8))
    crop = image[:, 1:-1, 1:-1]
    for oriented in (side.rot90(k, (1, 2)) for side in (crop, crop.flip(2)) for k in range(4)):
        assert sum(torch.allclose(each, oriented, atol=1e-4) for each in warped) == 1


def test_scale_magnifies_about_the_centre():
    ramp = torch.arange(-200.0, 201).expand(1, 3, 401, 401)
    warped, _ = warp(ramp, torch.zeros(1, 401, 401), 279, torch.tensor([False]), torch.zeros(1), torch.tensor([0.8]))
    torch.testing.assert_close(warped[0, 0, 0], torch.arange(-139.0, 140) / 0.8, atol=1e-3, rtol=0)


def test_each_cell_has_the_label_of_the_pixel_that_it_is_centred_on():
    settings = UNCHANGED.model_copy(update={"mirror": True, "turn": True, "scale": (0.75, 1.25)})
    side = 2 * reach_px(535, settings) + 1
    blocks = torch.randint(1, 3, (16, 18, 18), generator=seeded(), dtype=torch.uint8)
    labels = blocks.repeat_interleave(41, 1).repeat_interleave(41, 2)[:, :side, :side]
    images, warped = augment(labels[:, None].expand(-1, 3, -1, -1).float(), labels, 535, settings, seeded())
    cells = cell_labels(warped, NetworkSettings(), TrainingSettings())
    centres = images[:, 0, 139:-139:16, 139:-139:16]
    off_borders = (centres - centres.round()).abs() < 1e-3
    assert images.min() > 0.999, "a patch reached past its context"
    assert off_borders.float().mean() > 0.9
    assert torch.equal(centres.round()[off_borders], cells[off_borders].float())


@pytest.mark.parametrize(("hue", "saturation", "brightness"), [(0, 1, 1), (0.1, 1.25, 0.65), (-0.3, 0.75, 1.35)])
def test_recolouring_equals_colorsys(hue, saturation, brightness):
    colours = torch.cat(
        [torch.rand(200, 3, generator=seeded()), torch.cartesian_prod(*[torch.tensor([0, 0.5, 1])] * 3)]
    )
    hsv = (colorsys.rgb_to_hsv(*colour) for colour in colours.tolist())
    expected = [colorsys.hsv_to_rgb((h + hue) % 1, min(s * saturation, 1), min(v * brightness, 1)) for h, s, v in hsv]
    result = recolour(colours.T[None, :, None], *torch.tensor([[hue], [saturation], [brightness]]))
    np.testing.assert_allclose(result[0, :, 0].T, expected, atol=1e-5)


def test_contrast_scales_the_distance_from_the_mean():
    result = stretch_contrast(torch.tensor([[[[0.2, 0.6]]]]), torch.tensor([1.5]))
    assert result.flatten().tolist() == pytest.approx([0.1, 0.7])


def test_blur_equals_scipy():
    images, sigmas = torch.rand(3, 3, 20, 30, generator=seeded()), [0.0, 0.4, 1.0]
    for image, sigma, result in zip(images, sigmas, blur(images, torch.tensor(sigmas), 3), strict=True):
        expected = ndimage.gaussian_filter(image.numpy(), (0, sigma, sigma), mode="mirror", radius=3)
        np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize("name", AugmentationSettings.model_fields)
def test_each_augmentation_is_drawn_per_patch_and_repeats_with_the_seed(name):
    settings = UNCHANGED.model_copy(update={name: getattr(AugmentationSettings(rotate=True, shift_px=4), name)})
    context, labels = torch.rand(3, 373, 373, generator=seeded()).expand(6, -1, -1, -1), torch.ones(6, 373, 373)
    first, again = (augment(context, labels, 279, settings, seeded())[0] for _ in range(2))
    assert torch.equal(first, again)
    assert (first - first[0]).abs().max() > 0.02
