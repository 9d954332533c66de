"""The kinds of detector and of stager, as far as a plan must know them. None of this needs PyTorch."""

from dataclasses import dataclass
from typing import ClassVar, Literal

DENSENET, TISSUE_NETWORK = "densenet", "tissue network"
RIDGE, ATTENTION = "ridge", "attention"
ENSEMBLE = "ensemble"
# The `architecture` of a head whose embeddings come from another tool.
OTHER_TOOL = "another tool's encoder"
PRETRAINED, RANDOM = "pretrained", "random"
# The DenseNet's.
PATCH_PX, STRIDE_PX = 279, 16

Pooling = Literal["own", "class_token", "patch_mean", "both"]


@dataclass(frozen=True)
class DetectorKind:
    title: str
    patch_px: int
    stride_px: int
    starts_pretrained: bool = False

    # It is built on an encoder, which is fetched and can be frozen.
    has_backbone: ClassVar[bool] = False
    # Its model folder holds the moments of its layers' inputs, which `retain` needs.
    can_retain: ClassVar[bool] = False
    # It learns from a slide that has a label and no outlines.
    learns_from_labels: ClassVar[bool] = False
    # Its model folder holds sums over its tasks' embeddings, which give exact adaptation.
    has_statistics: ClassVar[bool] = False
    # The section whose `seed` its training depends on.
    seeded_by: ClassVar[str | None] = "training"

    def crop_px(self, asked_px: int) -> int:
        """Return the side of a training patch, given `training.crop_px`."""
        return asked_px

    @property
    def looks_per_pixel(self) -> float:
        """How often a map of one orientation passes each pixel through the network."""
        return 1


class DenseNetKind(DetectorKind):
    can_retain = True


class TissueKind(DetectorKind):
    def crop_px(self, asked_px: int) -> int:
        return self.patch_px + 16 * self.stride_px


class TimmKind(DetectorKind):
    """A patch classifier on an encoder from timm or transformers, which a map slides over the tissue."""

    has_backbone = True

    def crop_px(self, asked_px: int) -> int:
        return self.patch_px

    @property
    def looks_per_pixel(self) -> float:
        return (self.patch_px / self.stride_px) ** 2


class HeadKind(TimmKind):
    """A head on the stored embeddings of a frozen encoder."""

    learns_from_labels = True
    seeded_by: ClassVar[str | None] = ATTENTION


class RidgeKind(HeadKind):
    has_statistics = True
    seeded_by = None


class EnsembleKind(DetectorKind):
    """The mean of other detectors' maps."""

    seeded_by = None


HEAD_KINDS = {RIDGE: RidgeKind, ATTENTION: HeadKind}
FULLY_CONVOLUTIONAL = {
    DENSENET: DenseNetKind("a valid-padding DenseNet", PATCH_PX, STRIDE_PX),
    TISSUE_NETWORK: TissueKind("the tissue network", 76, 8),
}


class StagerKind:
    # Networks of its own describe each map, and the model folder holds them.
    has_networks: ClassVar[bool] = False
    # It also reads the cells below the detection threshold, so a map may leave none of them unfinished.
    reads_faint_cells: ClassVar[bool] = False


class RegionKind(StagerKind):
    """Bándi et al.: a forest on the largest region."""


class TwoStageKind(StagerKind):
    """Xiao et al.: two networks on the whole map, and a forest on each."""

    has_networks = True
    reads_faint_cells = True


STAGER_KINDS = {"region": RegionKind(), "two_stage": TwoStageKind()}
