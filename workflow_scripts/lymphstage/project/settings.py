"""Every method setting, declared once with its default and its meaning. The defaults are the paper's."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    StringConstraints,
    model_validator,
)

PATCH_PX = 279
STRIDE_PX = 16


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
Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Classes = Annotated[tuple[Name, ...], OneOrMore]
Precision = Literal["auto", "float32", "bfloat16"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TissueSettings(Section):
    spacing_um: float = Field(8.0, ge=1, le=64, description="Pixel size of the mask")
    threshold_bounds: Bounds = Field(
        (0.03, 0.08), description="Limits on Otsu's chroma threshold, so that it splits neither glass nor tissue"
    )
    black_below: float = Field(0.12, ge=0, lt=1, description="Darker pixels are unscanned area")
    closing_um: float = Field(24.0, ge=0, description="Radius of the closing")
    min_area_um2: float = Field(1000.0, ge=0, description="Smaller specks are dropped")
    max_hole_um2: float = Field(250_000.0, ge=0, description="Smaller holes are filled")


class NetworkSettings(Section):
    spacing_um: float = Field(0.5, ge=0.1, le=8, description="Pixel size that the detector works at")
    stem_filters: int = Field(64, ge=2, description="Filters of the first convolution")
    bottleneck_filters: int = Field(64, ge=2, description="Filters of each 1×1 convolution in a block")
    growth_filters: int = Field(32, ge=2, description="Filters of each 3×3 convolution in a block")

    @property
    def patch_px(self) -> int:
        return PATCH_PX

    @property
    def stride_px(self) -> int:
        return STRIDE_PX


class CacheSettings(Section):
    max_mb: float = Field(300.0, ge=1, description="Largest size of one slide's cache")
    small_lesion_um: float = Field(1000.0, ge=0, description="Lesions up to this long are cached whole, and first")


class AugmentationSettings(Section):
    mirror: bool = Field(True, description="Mirror half of the patches")
    turn: bool = Field(True, description="Turn by a multiple of 90°")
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
        PATCH_PX, ge=PATCH_PX, description="Side of a training patch; above 279, each of its output cells is trained"
    )
    batch_size: int = Field(32, ge=1, description="Patches per step")
    epoch_patches: int = Field(262_144, ge=1, description="Patches per training epoch")
    validation_patches: int = Field(262_144, ge=1, description="Patches per validation epoch")
    tumour_share: float = Field(0.2, gt=0, lt=1, description="Share of the patches that are centred on tumour")
    learning_rate: float = Field(1e-4, gt=0, description="Adam's highest rate")
    schedule: Literal["plateau", "cosine"] = Field(
        "plateau", description="`plateau` is the paper's; `cosine` warms up, then falls to zero at `max_epochs`"
    )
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
    patches: int = Field(8192, ge=1, description="Training patches that the Fisher matrix is estimated from")
    scale: float = Field(262_144.0, gt=0, description="Factor on the mean over patches: the size of the paper's epoch")


class InferenceSettings(Section):
    orientations: Orientations = Field(8, description="Orientations in the geometric mean: 1 or 8")
    skip_orientations: bool = Field(
        True, description="Skip those that cannot change a detection, a region or the score"
    )
    precision: Precision = Field("auto", description="As in training; the last layer and the map are always float32")


class DetectionSettings(Section):
    threshold: float = Field(0.5, gt=0, lt=1, description="Lowest likelihood of a detection, and of a region's cells")
    radius_um: float = Field(150.0, gt=0, le=5000, description="Cleared around each detection")


class StagerSettings(Section):
    trees: int = Field(100, ge=1, description="Trees in the random forest")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the forest")


class Application(Section):
    """How a detector is applied. A model folder carries these, so that it gives the same results everywhere."""

    tissue: TissueSettings = TissueSettings()
    inference: InferenceSettings = InferenceSettings()
    detection: DetectionSettings = DetectionSettings()

    @property
    def skip_below(self) -> float:
        """The likelihood below which a map's cells may stay unfinished. Thresholds from 0.5 up share their maps."""
        skips = self.inference.skip_orientations and self.inference.orientations > 1
        return min(self.detection.threshold, 0.5) if skips else 0.0


class Method(Section):
    """The settings that an experiment can override."""

    tissue: TissueSettings = TissueSettings()
    network: NetworkSettings = NetworkSettings()
    cache: CacheSettings = CacheSettings()
    augmentation: AugmentationSettings = AugmentationSettings()
    training: TrainingSettings = TrainingSettings()
    fisher: FisherSettings = FisherSettings()
    inference: InferenceSettings = InferenceSettings()
    detection: DetectionSettings = DetectionSettings()
    stager: StagerSettings = StagerSettings()

    @property
    def application(self) -> Application:
        return Application(**{section: getattr(self, section) for section in Application.model_fields})

    @property
    def reach_px(self) -> int:
        """How far from its centre a training patch can reach into the slide."""
        return reach_px(self.training.crop_px, self.augmentation)


def reach_px(crop_px: int, augmentation: AugmentationSettings) -> int:
    return int(crop_px // 2 / min(augmentation.scale[0], 1)) + 1


class OutlineSettings(Section):
    tumour: Classes = Field((), description="Further classes that are tumour")
    exclusion: Classes = Field((), description="Further classes that are cut out of the tumour")
    ignored: Classes = Field((), description="Classes that mean nothing here")

    @model_validator(mode="after")
    def _each_has_one_role(self) -> Self:
        if twice := [name for name, n in Counter(name for _, names in self for name in set(names)).items() if n > 1]:
            raise ValueError(f"the class {twice[0]!r} is in more than one list")
        return self


class MetricSettings(Section):
    bootstrap_samples: int = Field(1000, ge=20, description="Resamplings behind each 95% interval")
    seed: int = Field(0, ge=0, description="Seeds the resampling")


class Resources(Section):
    training_threads: int = Field(8, ge=1, description="Cores of a training or Fisher job")
    map_threads: int = Field(8, ge=1, description="Cores of a map job")
    device: Literal["auto", "cpu"] = Field(
        "auto", description="`auto` gives each network job a GPU, on a cluster or where there is one; `cpu` never does"
    )
    cpu_fallback: bool = Field(False, description="Let a job that cannot use its GPU go on without it, and not fail")
    pack_minutes: float = Field(15.0, gt=0, description="Estimated length of a job that works through several slides")
    checkpoint_seconds: float = Field(120.0, ge=0, description="Time between a training's checkpoints")
    tile_px: int | None = Field(
        None, ge=STRIDE_PX, description="Largest side that one pass maps; by default 2048, or 4096 on a GPU"
    )


class SlurmSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    account: str | None = Field(None, description="The account to charge")
    cpu_partition: str | None = Field(None, description="For jobs without a GPU; by default the cluster's default")
    gpu_partition: str | None = Field(None, description="For jobs with one")
    gpu_model: str | None = Field(None, description="The kind of GPU, as in `--gpus=a100:1`; by default any")
    max_hours: float = Field(24.0, gt=0, description="The longest run time to ask for. Longer trainings resume")

    @property
    def resource_names(self) -> list[str]:
        """The resources that rules state. Those that are not set here are left to `--default-resources`."""
        given = {
            "slurm_account": self.account,
            "slurm_partition": self.cpu_partition or self.gpu_partition,
            "gpu_model": self.gpu_model,
        }
        return ["gpu", "mem_mb", "runtime", *(name for name, value in given.items() if value)]
