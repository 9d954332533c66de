"""A user's own patch classifier as a detector."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from lymphstage.errors import InputError
from lymphstage.networks.detector import Detector
from lymphstage.networks.imported_detector import Classes
from lymphstage.networks.patch_detector import PatchDetector
from lymphstage.project.settings import NetworkSettings

# Not 1 or 2, which could pass for the number of classes.
TRIAL_PATCHES = 3
LEAST_PROBABILITY = 1e-7


class OwnModule(PatchDetector):
    """The module is used as it is. Folding it, or storing its channels last, could break its `forward`."""

    def __init__(
        self, settings: NetworkSettings, module: nn.Module, tumour: Sequence[int], gives_probabilities: bool
    ) -> None:
        Detector.__init__(self, settings)
        self.module, self._gives_probabilities = module, gives_probabilities
        self._classes = _classes(self._trial(), tumour, gives_probabilities)

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.module(images.contiguous()).reshape(len(images), -1).float()
        if self._gives_probabilities and outputs.shape[1] == 1:
            outputs = outputs.logit(LEAST_PROBABILITY)
        elif self._gives_probabilities:
            outputs = outputs.clamp(min=LEAST_PROBABILITY).log()
        return self._classes.log_odds(outputs)[..., None]

    def folded(self) -> Self:
        return Detector.folded(self)

    def placed(self, device: torch.device) -> Self:
        return self.to(device)

    @torch.no_grad()
    def _trial(self) -> Tensor:
        """Return a copy's outputs for a few random patches, as a row for each."""
        shape = TRIAL_PATCHES, 3, self.settings.input_px, self.settings.input_px
        images = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        try:
            outputs = self.folded().cpu().module(images)
        except Exception as error:
            raise InputError(f"The module fails on float32 patches of the shape {shape}: {error}") from error
        if not isinstance(outputs, Tensor):
            raise InputError(f"The module must return a tensor, but returns a {type(outputs).__name__}. Wrap it")
        if outputs.shape[:1] != shape[:1] or outputs.shape[2:].numel() > 1:
            raise InputError(
                f"The module must return a row of outputs for each patch, but {shape} gives {tuple(outputs.shape)}"
            )
        if not outputs.isfinite().all():
            raise InputError("The module gives no number")
        return outputs.reshape(TRIAL_PATCHES, -1).float()


def _classes(outputs: Tensor, tumour: Sequence[int], gives_probabilities: bool) -> Classes:
    """No class is taken for tumour by default: the wrong one would call every metastasis negative."""
    count, chosen = outputs.shape[1], sorted(set(tumour))
    if count > 1 and not chosen:
        raise InputError(f"The module has {count} outputs. Say which is tumour, as tumour_class")
    if not set(chosen) <= set(range(count)) or len(chosen) == count > 1:
        raise InputError(f"tumour_class must be some of the outputs 0 to {count - 1}, and not all, but is {chosen}")
    are_shares = bool(((outputs >= 0) & (outputs <= 1)).all())
    add_up = count == 1 or bool((outputs.sum(1) - 1).abs().max() < 1e-3)
    if gives_probabilities and not (are_shares and add_up):
        raise InputError("The module's outputs are no probabilities of one class or another. Give probabilities=False")
    if not gives_probabilities and count > 1 and are_shares and add_up:
        raise InputError("The module's outputs add up to 1, so they are no logits. Give probabilities=True")
    return Classes(list(map(str, range(count))), chosen or [0])
