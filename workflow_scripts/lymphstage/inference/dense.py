"""Running a fully convolutional detector over a slide."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lymphstage.errors import InputError
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.inference.tiling import CellLayout, tiles_over
from lymphstage.networks.densenet import DenseNet
from lymphstage.networks.device import computing_in
from lymphstage.project.settings import STRIDE_PX, InferenceSettings
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask

# Whether to mirror, and how many quarter turns follow.
ORIENTATIONS = [(mirror, turns) for mirror in (False, True) for turns in range(4)]


def map_slide(
    network: DenseNet,
    slide: Slide,
    mask: TissueMask,
    settings: InferenceSettings,
    tile_px: int,
    device: torch.device,
    progress: Callable[[float], None] | None = None,
) -> LikelihoodMap:
    view = slide.view(network.settings.spacing_um)
    layout = CellLayout(view.grid)
    tissue = mask.on(layout.grid)
    likelihood = np.zeros(layout.shape, np.float32)
    folded = network.folded().placed(device)
    with torch.inference_mode(), computing_in(settings.precision, device):
        tiles = list(tiles_over(tissue, tile_px // STRIDE_PX))
        for done, tile in enumerate(tiles):
            if progress:
                progress(done / len(tiles))
            pixels = torch.from_numpy(view.read(*layout.input_of(tile))).to(device)
            likelihood[tile] = geometric_mean(folded, pixels, settings.orientations).cpu().numpy() * tissue[tile]
    if np.isnan(likelihood).any():
        raise InputError(f"The model gives no number on {slide.path}: its weights are damaged")
    return LikelihoodMap(likelihood, layout.grid, slide.mpp, int(tissue.sum()))


def geometric_mean(network: DenseNet, pixels: Tensor, orientations: int) -> Tensor:
    """Return the likelihood of each cell of a (row, column, RGB) tile of bytes."""
    logs = []
    for mirror, turns in ORIENTATIONS[:orientations]:
        oriented = (pixels.flip(1) if mirror else pixels).rot90(turns).contiguous()
        log_odds = network(oriented[None].permute(0, 3, 1, 2) / 255)[0].rot90(-turns)
        logs.append(functional.logsigmoid(log_odds.flip(1) if mirror else log_odds))
    return torch.stack(logs).mean(dim=0).exp()
