"""Every method setting, declared once with its default and its meaning. The defaults are the paper's."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    model_validator,
)

from lymphstage.project.head_settings import AttentionSettings, RidgeSettings
from lymphstage.project.kinds import (
    DENSENET,
    ENSEMBLE,
    FULLY_CONVOLUTIONAL,
    HEAD_KINDS,
    PATCH_PX,
    PRETRAINED,
    RANDOM,
    STAGER_KINDS,
    STRIDE_PX,
    DetectorKind,
    EnsembleKind,
    Pooling,
    StagerKind,
    TimmKind,
)
from lymphstage.project.section import Section
from lymphstage.project.words import folded


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound must come first")
    return bounds


def _centred_on_a_cell(crop_px: int) -> int:
    if (crop_px - PATCH_PX) % (2 * STRIDE_PX):
        raise ValueError(f"must be {PATCH_PX} plus a multiple of {2 * STRIDE_PX}, such as 407 or 535")
    return crop_px


Bounds = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ascending)]
CropPx = Annotated[int, AfterValidator(_centred_on_a_cell)]
# `--config` hands over nested values as text.
Orientations = Annotated[Literal[1, 8], BeforeValidator(lambda value: {"1": 1, "8": 8}.get(str(value), value))]
Name = Annotated[str, AfterValidator(folded)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Density = tuple[PositiveFloat, PositiveFloat, PositiveFloat]
Mean = Annotated[float, Field(ge=0, le=1)]
Deviation = Annotated[float, Field(gt=0, le=1)]
Precision = Literal["auto", "float32", "bfloat16"]


class TissueSettings(Section):
    method: Literal["otsu", "network"] = Field("otsu", description="`network` is the tissue-background CNN")
    model: str | None = Field(
        None, description="A folder with a trained one; by default it learns from the sheet's masks"
    )
    network_spacing_um: float = Field(2.0, ge=0.5, le=16, description="Pixel size that it works at")
    network_patches: int = Field(100_000, ge=1, description="Patches that it is trained on")
    spacing_um: float = Field(
        8.0, ge=1, le=64, description="Pixel size of an Otsu mask; this key and those below are for Otsu"
    )
    threshold_bounds: Bounds = Field(
        (0.03, 0.08), description="Limits on Otsu's chroma threshold, so that it splits neither glass nor tissue"
    )
    black_below: float = Field(0.12, ge=0, lt=1, description="Darker pixels are unscanned area")
    closing_um: float = Field(24.0, ge=0, description="Radius of the closing")
    min_area_um2: float = Field(1000.0, ge=0, description="Smaller specks are dropped")
    max_hole_um2: float = Field(250_000.0, ge=0, description="Smaller holes are filled")


class NetworkSettings(Section):
    architecture: str = Field(
        DENSENET, description="The paper's DenseNet, or an [encoder](encoders.md): a timm name, a hub id or a folder"
    )
    head: Literal["ridge", "attention"] | None = Field(
        None, description="Encoder: freeze it, and train [this head](embeddings.md) on its stored embeddings"
    )
    spacing_um: float = Field(0.5, ge=0.1, le=8, description="Pixel size that the detector works at")
    apply_icc: bool = Field(False, description="Convert each slide to sRGB by [its ICC profile](formats.md#colour)")
    normalise_stain: bool = Field(False, description="Bring each slide's stains to the target")
    stain_target: tuple[Density, Density] = Field(
        ((1.11, 1.42, 0.8), (0.22, 0.83, 0.58)),
        description="RGB optical densities of strong haematoxylin, and of eosin",
    )
    weights: str = Field(PRETRAINED, description="Encoder: the first weights, as `pretrained`, `random` or a file")
    arguments: dict[str, Any] = Field({}, description="Encoder: further arguments that a model's card asks for")
    mean: tuple[Mean, Mean, Mean] | None = Field(
        None, description="Encoder: taken from RGB values of 0 to 1; by default the model's own"
    )
    deviation: tuple[Deviation, Deviation, Deviation] | None = Field(
        None, description="Encoder: what they are then divided by; by default the model's own"
    )
    pooling: Pooling = Field(
        "own", description="Encoder: the model's `own`, `class_token`, `patch_mean`, or `both` of those joined"
    )
    input_px: int = Field(224, ge=16, le=2048, description="Encoder: side of a patch")
    step_px: int = Field(128, ge=1, description="Encoder: distance between patches in a map")
    stem_filters: int = Field(64, ge=2, description="DenseNet: filters of the first convolution")
    bottleneck_filters: int = Field(64, ge=2, description="DenseNet: filters of each 1×1 convolution in a block")
    growth_filters: int = Field(32, ge=2, description="DenseNet: filters of each 3×3 convolution in a block")

    @model_validator(mode="after")
    def _leaves_no_gaps(self) -> Self:
        if self.stride_px > self.patch_px:
            raise ValueError("step_px is larger than input_px, so some tissue would never be looked at")
        if math.dist(*([each / math.hypot(*stain) for each in stain] for stain in self.stain_target)) < 0.05:
            raise ValueError("the two stains of stain_target have the same colour")
        return self

    @property
    def is_ensemble(self) -> bool:
        return self.architecture == ENSEMBLE

    @property
    def kind(self) -> DetectorKind:
        if self.head:
            return HEAD_KINDS[self.head](self.architecture, self.input_px, self.step_px, self.weights != RANDOM)
        if self.is_ensemble:
            return EnsembleKind("an ensemble", self.input_px, self.step_px)
        if self.architecture in FULLY_CONVOLUTIONAL:
            return FULLY_CONVOLUTIONAL[self.architecture]
        return TimmKind(self.architecture, self.input_px, self.step_px, starts_pretrained=self.weights != RANDOM)

    @property
    def patch_px(self) -> int:
        return self.kind.patch_px

    @property
    def stride_px(self) -> int:
        return self.kind.stride_px


class CacheSettings(Section):
    max_mb: float = Field(300.0, ge=1, description="Largest size of one slide's cache")
    small_lesion_um: float = Field(1000.0, ge=0, description="Lesions up to this long are cached whole, and first")


class AugmentationSettings(Section):
    mirror: bool = Field(True, description="Mirror half of the patches")
    turn: bool = Field(True, description="Turn by a multiple of 90°")
    rotate: bool = Field(False, description="Turn by any angle")
    shift_px: int = Field(0, ge=0, le=256, description="Largest shift of the crop: 16 cuts 224 px out of 256")
    scale: Bounds = Field((0.75, 1.25), description="Magnification")
    hue: float = Field(0.1, ge=0, le=0.5, description="Largest shift, as a share of the colour circle")
    saturation: float = Field(0.25, ge=0, le=1, description="Largest relative change")
    brightness: float = Field(0.35, ge=0, le=1, description="Largest relative change")
    contrast: Bounds = Field((0.5, 1.5), description="Factor on the distance from the patch's mean colour")
    noise: float = Field(0.1, ge=0, le=1, description="Largest σ of Gaussian noise, on values from 0 to 1")
    blur_px: float = Field(1.0, ge=0, le=16, description="Largest σ of Gaussian blur")


class TrainingSettings(Section):
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the first weights, the sampling and the augmentation")
    crop_px: CropPx = Field(
        PATCH_PX,
        ge=PATCH_PX,
        description="DenseNet: side of a training patch; above 279, each of its output cells is trained",
    )
    batch_size: int = Field(32, ge=1, description="Patches per step")
    epoch_patches: int = Field(262_144, ge=1, description="Patches per training epoch")
    validation_patches: int = Field(262_144, ge=1, description="Patches per validation epoch")
    tumour_share: float = Field(0.2, gt=0, lt=1, description="Share of the patches that are centred on tumour")
    label: Literal["centre", "area"] = Field("centre", description="Label a patch by its central pixel, or by its area")
    tumour_area: float = Field(
        0.4, gt=0, le=1, description="The share that makes it tumour; with less, it has no label"
    )
    drop_white: bool = Field(False, description="Leave out near-white patches")
    white_mean: float = Field(0.88, ge=0, le=1, description="Those are brighter than this on average")
    white_deviation: float = Field(0.08, ge=0, le=1, description="And their values have a smaller σ than this")
    hard_negative_share: float = Field(0.25, gt=0, lt=1, description="Share of `hard_negatives` in the normal patches")
    frozen_encoder: bool = Field(False, description="Encoder: train the last layer only")
    optimiser: Literal["adam", "rmsprop"] = Field("adam", description="Bándi's, or Xiao's")
    rmsprop_momentum: float = Field(0.99, ge=0, lt=1, description="RMSProp's momentum")
    rmsprop_decay: float = Field(0.9, gt=0, lt=1, description="Decay of its mean of squared gradients")
    rmsprop_epsilon: float = Field(1.0, gt=0, description="Added to their root; a rate of 0.05 needs one this large")
    learning_rate: float = Field(1e-4, gt=0, description="The highest rate")
    schedule: Literal["plateau", "halving", "cosine"] = Field(
        "plateau", description="Bándi's `plateau`, Xiao's `halving`, or `cosine`: a warm-up, and zero at `max_epochs`"
    )
    halving_patches: int = Field(2_000_000, ge=1, description="Patches after which `halving` halves the rate")
    plateau_epochs: int = Field(4, ge=1, description="Epochs without better accuracy before the rate falls tenfold")
    patience_epochs: int = Field(20, ge=1, description="Epochs without better accuracy before training stops")
    max_epochs: int | None = Field(None, ge=1, description="A fixed budget; by default there is none")
    l2: float = Field(1e-4, ge=0, description="Weight of the kernels' sum of squares in the loss")
    ewc_weight: float = Field(0.01, ge=0, description="φ, split evenly over the tasks in `ewc`")
    batch_norm_momentum: float = Field(
        0.1, ge=0, le=1, description="Share of each batch in the batch-norm statistics; 0 freezes those of `init`"
    )
    precision: Precision = Field("auto", description="`auto` is bfloat16 where the hardware computes in it")

    @model_validator(mode="after")
    def _cosine_has_an_end(self) -> Self:
        if self.schedule == "cosine" and self.max_epochs is None:
            raise ValueError("the cosine schedule needs max_epochs")
        return self


class FisherSettings(Section):
    patches: int = Field(8192, ge=1, description="Training patches for the Fisher matrix, and for `retain`")
    scale: float = Field(262_144.0, gt=0, description="Factor on the mean over patches: the size of the paper's epoch")
    frozen_weights: bool = Field(
        False, description="Also cover a frozen encoder, so that `ewc` can protect it once it is unfrozen"
    )


class RetentionSettings(Section):
    max_change: float = Field(
        0.015, gt=0, le=1, description="Bound on the change of each filter's output on earlier tasks, as a share of it"
    )
    free_below: float = Field(
        0.003, ge=1e-6, le=1, description="An input direction is free if its power is below this share of the mean"
    )
    spare_power: float = Field(
        0.03, ge=0, le=1, description="Share of the mean power that the bound adds to every input direction"
    )


class RehearsalSettings(Section):
    stored_patches: int = Field(
        0, ge=0, le=10_000, description="Training patches to put in the model folder: patients' pixels"
    )
    share: float = Field(0.0, ge=0, lt=1, description="Share of the training patches that are those stored with `init`")


class InferenceSettings(Section):
    orientations: Orientations = Field(8, description="Orientations in the geometric mean: 1 or 8")
    skip_orientations: bool = Field(
        True, description="Skip those that cannot change a detection, a region or the score"
    )
    precision: Precision = Field("auto", description="As in training; the last layer and the map are always float32")


class DetectionSettings(Section):
    threshold: float = Field(0.5, gt=0, lt=1, description="Lowest likelihood of a detection, and of a region's cells")
    radius_um: float = Field(150.0, gt=0, le=5000, description="Cleared around each detection")


class QualitySettings(Section):
    min_sharpness: float = Field(0.38, ge=0, description="Tissue with less fine detail for its coarse is out of focus")
    min_darkness: float = Field(0.8, ge=0, description="Tissue without a spot of this optical density is too pale")
    min_pinkness: float = Field(0.08, description="Tissue that absorbs less green over red lacks eosin")
    min_region_mm2: float = Field(0.05, ge=0, description="The smallest unfit region for which a slide needs review")
    min_tissue_mm2: float = Field(0.1, ge=0, description="A slide with less tissue, fat aside, needs review")


class StagerSettings(Section):
    method: Literal["region", "two_stage"] = Field("region", description="Bándi's largest region, or Xiao's two stages")
    forest: Literal["random_forest", "extra_trees"] = Field("random_forest", description="The kind of forest")
    trees: int = Field(100, ge=1, description="Trees in a forest")
    features_per_split: int | None = Field(None, ge=1, description="By default the root of their number")
    min_samples_split: int = Field(2, ge=2, description="Slides that a node needs to be split")
    folds: int = Field(5, ge=2, description="Folds of the target `cross_validate`")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the forests, the networks and the folds")
    cleaning_um: float = Field(64.0, ge=0, le=1000, description="two_stage: radius of stage one's closing and opening")
    architecture: str = Field("vgg16.tv_in1k", description="two_stage: the timm model that is trained on the maps")
    weights: str = Field(PRETRAINED, description="two_stage: as in `network`")
    arguments: dict[str, Any] = Field({}, description="two_stage: as in `network`")
    input_px: int = Field(224, ge=32, le=2048, description="two_stage: side that a map is fitted into")
    frozen_convolutions: bool = Field(False, description="two_stage: train only the fully connected layers")
    epochs: int = Field(30, ge=1, description="two_stage: passes over the stage_train maps")
    batch_size: int = Field(16, ge=1, description="two_stage: maps per step")
    learning_rate: float = Field(1e-5, gt=0, description="two_stage: RMSProp's rate")

    @property
    def kind(self) -> StagerKind:
        return STAGER_KINDS[self.method]


class Application(Section):
    """How a detector is applied. A model folder carries these, so that it gives the same results everywhere."""

    tissue: TissueSettings = TissueSettings()
    inference: InferenceSettings = InferenceSettings()
    detection: DetectionSettings = DetectionSettings()
    quality: QualitySettings = QualitySettings()
    stager: StagerSettings = StagerSettings()

    @property
    def skip_below(self) -> float:
        """The likelihood below which a map's cells may stay unfinished. Thresholds from 0.5 up share their maps."""
        skips = self.inference.skip_orientations and self.inference.orientations > 1
        return min(self.detection.threshold, 0.5) if skips and not self.stager.kind.reads_faint_cells else 0.0


class Method(Section):
    """The settings that an experiment can override."""

    tissue: TissueSettings = TissueSettings()
    network: NetworkSettings = NetworkSettings()
    cache: CacheSettings = CacheSettings()
    augmentation: AugmentationSettings = AugmentationSettings()
    training: TrainingSettings = TrainingSettings()
    fisher: FisherSettings = FisherSettings()
    retention: RetentionSettings = RetentionSettings()
    rehearsal: RehearsalSettings = RehearsalSettings()
    ridge: RidgeSettings = RidgeSettings()
    attention: AttentionSettings = AttentionSettings()
    inference: InferenceSettings = InferenceSettings()
    detection: DetectionSettings = DetectionSettings()
    quality: QualitySettings = QualitySettings()
    stager: StagerSettings = StagerSettings()

    @property
    def application(self) -> Application:
        return Application(**{section: getattr(self, section) for section in Application.model_fields})

    def seeded(self, seed: int) -> Self:
        """Return the settings of a replicate, whose detector and stager both have this seed."""
        sections = filter(None, (self.network.kind.seeded_by, "stager"))
        return self.model_copy(
            update={name: getattr(self, name).model_copy(update={"seed": seed}) for name in sections}
        )

    @property
    def crop_px(self) -> int:
        return self.network.kind.crop_px(self.training.crop_px)

    @property
    def reach_px(self) -> int:
        """How far from its centre a training patch can reach into the slide."""
        return reach_px(self.crop_px, self.augmentation)


def reach_px(crop_px: int, augmentation: AugmentationSettings) -> int:
    half = (crop_px // 2 + augmentation.shift_px) * (math.sqrt(2) if augmentation.rotate else 1)
    return int(half / min(augmentation.scale[0], 1)) + 1
