"""From the labels of a crop's pixels to those of its output cells."""

import torch
from torch import Tensor
from torch.nn import functional

from lymphstage.patches.cache import Label
from lymphstage.project.settings import NetworkSettings, TrainingSettings


def cell_labels(labels: Tensor, network: NetworkSettings, training: TrainingSettings) -> Tensor:
    side = network.patch_px
    starts = torch.arange(0, labels.shape[-1] - side + 1, network.stride_px, device=labels.device)
    centres = labels[:, starts + side // 2][:, :, starts + side // 2]
    if training.label == "centre":
        return centres
    sums = functional.pad((labels == Label.TUMOUR).cumsum(1).cumsum(2), (1, 0, 1, 0))
    rows = sums[:, starts + side] - sums[:, starts]
    tumour_px = rows[:, :, starts + side] - rows[:, :, starts]
    # A patch with a little tumour is no negative: that would teach the network to overlook small lesions.
    return centres.masked_fill(tumour_px > 0, Label.UNKNOWN).masked_fill(
        tumour_px >= training.tumour_area * side**2, Label.TUMOUR
    )
