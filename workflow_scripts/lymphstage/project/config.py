"""The config: the user's values over the shipped ones, checked key by key."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from lymphstage.errors import InputError, refuse
from lymphstage.project.run_settings import MetricSettings, OutlineSettings, Resources, SlurmSettings
from lymphstage.project.runs import Folds, Seeds
from lymphstage.project.section import Section
from lymphstage.project.settings import Method, Name, OneOrMore

# How the names of datasets tell their organs, by the scheme that suits each.
ORGANS = {
    "pn": r"breast",
    "colorectal": r"(?<![a-z])(colo|rect|crc|bowel)",
    "count": (
        r"(?<![a-z])(head|neck|hnsc|oral|laryn|pharyn|thyroid|lung|gastr|stomach|o?esophag|pancrea"
        r"|prostat|bladder|renal|kidney|cervi|endometr|ovar|vulva|melanoma|skin)"
    ),
}
STAGES_OF = {"pn": "breast", "colorectal": "colon and rectum"}


class Lineage(Section):
    """Where an experiment's detector comes from."""

    datasets: Annotated[tuple[Name, ...], OneOrMore] = Field((), description="Datasets to train on, in equal shares")
    init: Annotated[tuple[str, ...], OneOrMore] | None = Field(
        None, description="An experiment or a model folder to start from. Several ridge heads are merged"
    )
    ewc: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="Experiments whose own task is protected, or model folders, all of whose tasks are"
    )
    retain: bool = Field(False, description="Keep what `init` has learnt, without its slides, by retention")
    hard_negatives: str | None = Field(None, description="An experiment whose false positives are oversampled")
    model: str | None = Field(None, description="A model folder that is applied as it is, and never trained")
    embeddings: Path | None = Field(None, description="For a head: a folder of TRIDENT's, CLAM's or STAMP's features")
    ensemble: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="Experiments whose maps are [averaged](experiments.md#ensembles), with all of their seeds"
    )
    seeds: Seeds | None = Field(
        None, description="Those of its [replicates](experiments.md#seeds); by default its parents', or the project's"
    )
    folds: Folds | None = Field(
        None,
        description="A number of [folds](experiments.md#folds) by patient, or a column to leave out value by value; "
        "by default likewise",
    )


class ExperimentEntry(Lineage, Method):
    """An experiment as the config writes it."""

    @property
    def inits(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.init or ())))


class Config(Method):
    slides: Path = Field(Path("slides.csv"), description="The slide sheet")
    results: Path = Field(Path("results"), description="The folder for all outputs")
    verdicts: Path = Field(
        Path("verdicts"), description="The folder for [readers' verdicts](review.md). No run changes it"
    )
    pattern: str | None = Field(None, description="How `add` reads patients and nodes from file names; see `--pattern`")
    exclude: Annotated[tuple[str, ...], OneOrMore] = Field((), description="File names that `add` leaves out, as globs")
    experiments: dict[str, dict[str, Any]] = Field(description="By name; replaces the shipped list")
    seeds: Seeds | None = Field(None, description="The `seeds` of each experiment that can have them, and states none")
    folds: Folds | None = Field(None, description="Likewise its `folds`")
    staging_schemes: dict[Name, Literal["pn", "colorectal", "count"]] = Field(
        {"breast": "pn", "colon": "colorectal"},
        description="By dataset, the [stages](staging.md#a-patients-stage): `pn` (breast), `colorectal`, or `count` "
        "(none, as for any dataset not listed)",
    )
    custom: dict[str, Any] = Field({}, description="Any keys, for [your own rules](snakemake.md#your-own-rules)")
    outlines: OutlineSettings = OutlineSettings()
    metrics: MetricSettings = MetricSettings()
    resources: Resources = Resources()
    slurm: SlurmSettings = SlurmSettings()


def workflow_folder() -> Path:
    """Return where the Snakefile and the shipped config are: in the wheel, or in the clone for an editable install."""
    package = Path(__file__).parents[1]
    return package / "workflow" if (package / "workflow/Snakefile").exists() else package.parents[1]


def layered_config(given: Mapping[str, Any], local: bool) -> dict[str, Any]:
    """Lay the given values over ./config.yaml, if `local`, and those over the shipped config."""
    values = read_yaml(workflow_folder() / "config.yaml")
    if local and (path := Path("config.yaml")).exists():
        values = merged(values, read_yaml(path))
    return merged(values, given)


def bandi_experiments() -> dict[str, Any]:
    """Return the shipped experiments but for DeepCare's, which needs a download and slides of every category."""
    return {name: entry for name, entry in layered_config({}, local=False)["experiments"].items() if name != "deepcare"}


def config_from(path: Path | None, pairs: Sequence[str] = ()) -> dict[str, Any]:
    """Return what Snakemake would make of `--configfile PATH --config KEY=VALUE ...`."""
    given = read_yaml(path) if path else {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        try:
            given = merged(given, {key: yaml.safe_load(value)})
        except yaml.YAMLError as error:
            raise InputError(f"The value of {key} is not valid YAML: {error}") from error
    return layered_config(given, local=not path)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"The config {path} cannot be read: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise InputError(f"The config {path} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise InputError(f"The config {path} must hold keys and values")
    return values


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Lay values over others, section by section. A list of experiments replaces the other whole."""
    values = dict(base)
    for key, value in overrides.items():
        if key != "experiments" and isinstance(value, Mapping) and isinstance(values.get(key), Mapping):
            value = {**values[key], **value}
        values[key] = value
    return values


def checked[Model: BaseModel](
    model: type[Model], values: Mapping[str, Any], faults: list[str], prefix: str = ""
) -> Model | None:
    """Return the values as the model, or add to `faults` what is wrong with each key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        for fault in error.errors():
            key = prefix + ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                faults.append(f"{key} is an unknown key{_suggestion(model, list(map(str, fault['loc'])))}")
            else:
                given = "" if isinstance(fault["input"], Mapping) else f" (it is {fault['input']!r})"
                faults.append(f"{key}: {fault['msg'].removeprefix('Value error, ')}{given}")
        return None


def _suggestion(model: type[BaseModel], place: list[str]) -> str:
    known = {name: name for name in model.model_fields}
    # Of two sections with such a key, the one that it was written in wins.
    for section, field in sorted(model.model_fields.items(), key=lambda item: item[0] == place[0]):
        if isinstance(field.default, Section):
            known |= {name: f"{section}.{name}" for name in type(field.default).model_fields}
    meant = difflib.get_close_matches(place[-1].lower(), known, n=1)
    return f"; did you mean {known[meant[0]]}?" if meant else ""


def check_config(values: Mapping[str, Any]) -> Config:
    faults: list[str] = []
    # A section whose keys are all commented out is null to YAML.
    sections = {name for name, field in Config.model_fields.items() if isinstance(field.default, Section)}
    values = {key: value for key, value in values.items() if value is not None or key not in sections}
    config = checked(Config, {**values, "experiments": values.get("experiments") or {}}, faults)
    if config and set("{}") & set(str(config.results)):
        faults.append(f"results: Snakemake cannot write to a path with braces (it is {str(config.results)!r})")
    if (
        config
        and config.results.resolve() != Path.cwd()
        and config.verdicts.resolve().is_relative_to(config.results.resolve())
    ):
        faults.append(f"verdicts: they must lie outside {config.results}, which can be deleted and made again")
    for dataset, scheme in config.staging_schemes.items() if config else ():
        suited = [name for name, organs in ORGANS.items() if re.search(organs, dataset)]
        if scheme in STAGES_OF and suited and scheme not in suited:
            wrong = f"`{scheme}` gives {STAGES_OF[scheme]} stages, which are wrong here"
            faults.append(f"staging_schemes.{dataset}: {wrong}. Use `{suited[0]}`")
    refuse("The config", faults)
    assert config
    return config
