"""The settings that hold for a whole project, and that no experiment overrides."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from lymphstage.project.class_names import is_refused_unless_listed
from lymphstage.project.kinds import STRIDE_PX
from lymphstage.project.section import Section
from lymphstage.project.settings import Name, OneOrMore
from lymphstage.project.table import heading

TUMOUR_CLASSES = ("_0", "_1", "tumor", "tumour", "metastasis", "metastases")
EXCLUSION_CLASSES = ("_2", "exclusion", "normal")
TUMOUR, EXCLUSION, IGNORED = "tumour", "exclusion", "ignored"

Classes = Annotated[tuple[Name, ...], OneOrMore]
Column = Annotated[Name, AfterValidator(heading)]


class OutlineSettings(Section):
    tumour: Classes = Field((), description="Further classes that are tumour")
    exclusion: Classes = Field((), description="Further classes that are cut out of the tumour")
    ignored: Classes = Field((), description="Classes that mean nothing here")
    geojson_origin: Literal["auto", "canvas", "bounds"] = Field(
        "auto", description="The corner that GeoJSON [counts from](outlines.md#where-coordinates-count-from)"
    )
    wkt_origin: Literal["auto", "top", "bottom"] = Field("auto", description="Likewise for WKT. Cytomine's is `bottom`")

    @property
    def _listed(self) -> set[tuple[str, str]]:
        lists = {TUMOUR: self.tumour, EXCLUSION: self.exclusion, IGNORED: self.ignored}
        return {(name, role) for role, names in lists.items() for name in names}

    @model_validator(mode="after")
    def _each_has_one_role(self) -> Self:
        if twice := [name for name, n in Counter(name for name, _ in self._listed).items() if n > 1]:
            raise ValueError(f"the class {min(twice)!r} is in more than one list")
        return self

    @property
    def roles(self) -> dict[str, str]:
        """Whether each known class is tumour, an exclusion or ignored."""
        known = dict.fromkeys(TUMOUR_CLASSES, TUMOUR) | dict.fromkeys(EXCLUSION_CLASSES, EXCLUSION)
        return known | dict(self._listed)


def only_adds_classes(earlier: dict[str, Any], now: dict[str, Any]) -> bool:
    """A file with an unknown class is refused, so one that was read has none of the classes that are new."""
    before, after = (OutlineSettings(**recipe["classes"]) for recipe in (earlier, now))
    # Some texts are passed over until a list has them: the empty one, a colour, a number.
    deciding = (name for name in after.roles if not is_refused_unless_listed(name, before.roles))
    same_roles = all(after.roles.get(name) == before.roles.get(name) for name in (*before.roles, *deciding))
    same_origins = (before.geojson_origin, before.wkt_origin) == (after.geojson_origin, after.wkt_origin)
    return same_roles and same_origins and earlier | {"classes": None} == now | {"classes": None}


class MetricSettings(Section):
    bootstrap_samples: int = Field(1000, ge=20, description="Resamplings behind each 95% interval")
    seed: int = Field(0, ge=0, description="Seeds the resampling")
    by: Annotated[tuple[Column, ...], OneOrMore] = Field(
        (),
        description="Columns of the sheet, such as `centre`, [by which metrics are also given](metrics.md#groups)",
    )


class Resources(Section):
    training_threads: int = Field(8, ge=1, description="Cores of a training or Fisher job")
    map_threads: int = Field(8, ge=1, description="Cores of a map job")
    device: Literal["auto", "cpu"] = Field(
        "auto", description="`auto` gives each network job a GPU, on a cluster or where there is one; `cpu` never does"
    )
    cpu_fallback: bool = Field(False, description="Let a job that cannot use its GPU go on without it, and not fail")
    pack_minutes: float = Field(15.0, gt=0, description="Estimated length of a job that works through several slides")
    checkpoint_seconds: float = Field(120.0, ge=0, description="Time between a training's checkpoints")
    tile_px: int | None = Field(None, ge=STRIDE_PX, description="Largest side of a map's tiles; by default 4096")


class SlurmSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    account: str | None = Field(None, description="The account to charge")
    cpu_partition: str | None = Field(None, description="For jobs without a GPU; by default the cluster's default")
    gpu_partition: str | None = Field(None, description="For jobs with one")
    gpu_model: str | None = Field(
        None, pattern=r"^[A-Za-z0-9][\w.+-]*$", description="The kind of GPU, such as `a100-80gb`; by default any"
    )
    gpu_option: Literal["gpus", "gres"] = Field(
        "gpus", description="Ask for a GPU with `--gpus=1`, or with `--gres=gpu:1` where a site takes only that"
    )
    max_hours: float = Field(24.0, gt=0, description="The longest run time to ask for. Longer trainings resume")

    @property
    def for_one_computer(self) -> Self:
        return self.model_copy(update={"gpu_option": "gpus"})

    @property
    def resource_names(self) -> list[str]:
        """The resources that rules state. Those that are not set here are left to `--default-resources`."""
        given = {
            "slurm_account": self.account,
            "slurm_partition": self.cpu_partition or self.gpu_partition,
            "gpu_model": self.gpu_model,
            "gres": self.gpu_option == "gres",
        }
        return ["gpu", "mem_mb", "runtime", *(name for name, value in given.items() if value)]
