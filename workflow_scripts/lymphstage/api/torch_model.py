"""Applying a user's own `torch.nn.Module`, which has no model folder."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import nn

from lymphstage.api.predictor import Predictor, overridden
from lymphstage.errors import InputError, refuse
from lymphstage.importing.choices import default_step_px
from lymphstage.importing.folder import AS_PUBLISHED
from lymphstage.inference.mapping import Mapper
from lymphstage.networks.device import best_device
from lymphstage.networks.own_module import OwnModule
from lymphstage.project.config import checked
from lymphstage.project.settings import NetworkSettings
from lymphstage.quality.appearance import Appearance
from lymphstage.staging.calls import Caller
from lymphstage.staging.stager import Stager
from lymphstage.steps.map import map_slide


class TorchModel(Predictor):
    """A module that turns N × 3 × `patch_px` × `patch_px` RGB values from 0 to 1 into logits, a row for each patch.

    One output is the log-odds of tumour. Of several, `tumour_class` has the numbers of those that are tumour. With
    `probabilities`, they have been through a sigmoid or a softmax. Other keywords are sections of the settings, such as
    `inference={"orientations": 8}`. The module is copied, so later training does not change this model.
    """

    def __init__(
        self,
        module: nn.Module,
        *,
        spacing_um: float,
        patch_px: int,
        step_px: int | None = None,
        tumour_class: int | Sequence[int] = (),
        probabilities: bool = False,
        **overrides: dict[str, Any],
    ) -> None:
        if not isinstance(module, nn.Module):
            raise InputError(f"TorchModel needs a torch.nn.Module, but was given a {type(module).__name__}")
        network = _network_settings(spacing_um, patch_px, step_px)
        tumour = tumour_class if isinstance(tumour_class, Sequence) else [tumour_class]
        settings = overridden(AS_PUBLISHED, overrides)
        detector = OwnModule(network, module, tumour, probabilities)
        mapper = Mapper(detector, settings.inference, best_device(), settings.skip_below)
        caller = Caller.uncalibrated(Stager.fit([], settings.stager), settings)
        super().__init__(settings, partial(map_slide, mapper), caller, Appearance({}))


def _network_settings(spacing_um: float, patch_px: int, step_px: int | None) -> NetworkSettings:
    faults: list[str] = []
    given = {"architecture": "own module", "spacing_um": spacing_um, "input_px": patch_px}
    network = checked(NetworkSettings, given | {"step_px": 1 if step_px is None else step_px}, faults)
    refuse("The module's settings", [fault.replace("input_px", "patch_px") for fault in faults])
    assert network
    return network.model_copy(update={"step_px": step_px or default_step_px(network.input_px, network.spacing_um)})
