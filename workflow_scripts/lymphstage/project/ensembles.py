"""What is particular to an experiment whose detector is an ensemble."""

from collections.abc import Iterator, Mapping

from lymphstage.errors import InputError
from lymphstage.project.config import ExperimentEntry
from lymphstage.project.experiments import Experiment
from lymphstage.project.kinds import ENSEMBLE
from lymphstage.project.members import WITHOUT_ENCODER, read_members
from lymphstage.project.settings import InferenceSettings, Method, NetworkSettings

# Its members have decided all else.
ENSEMBLE_KEYS = {"ensemble", "folds", "detection", "quality", "stager"}


def members_of(entry: ExperimentEntry, earlier: Mapping[str, Experiment]) -> list[Experiment]:
    """Return them with the finest map first. An ensemble among them stands for its own members."""
    members: dict[str, Experiment] = {}
    for name in entry.ensemble:
        if name not in earlier:
            raise InputError(f"ensemble: there is no experiment {name!r}. For a folder, add one with `model`")
        if earlier[name].method.network.is_ensemble and not earlier[name].members:
            raise InputError(f"ensemble: {name} applies an ensemble from elsewhere, which cannot be a member")
        members |= {each: earlier[each] for each in earlier[name].members or [name]}
    if sum(len(each.seeds) or 1 for each in members.values()) < 2:
        raise InputError("ensemble: it needs several experiments, or one with several `seeds`")
    first, *others = sorted(members.values(), key=lambda each: (_cell_um(each.method.network), each.name))
    for other in others:
        if other.mask_key != first.mask_key:
            differing = "`embeddings`" if first.given_embeddings or other.given_embeddings else "`tissue` settings"
            raise InputError(
                f"ensemble: {first.name} and {other.name} must examine the same tissue, but differ in {differing}"
            )
    return [first, *others]


def ensemble_method(method: Method, members: list[Experiment]) -> Method:
    finest, orientations = members[0].method, max(each.method.inference.orientations for each in members)
    return method.model_copy(
        update={
            "tissue": finest.tissue,
            "network": NetworkSettings(architecture=ENSEMBLE, spacing_um=finest.network.spacing_um),
            "inference": InferenceSettings(orientations=orientations, skip_orientations=False),
        }
    )


def ensemble_faults(experiment: Experiment, entry: ExperimentEntry) -> Iterator[str]:
    """Find what an ensemble cannot be used for."""
    network = experiment.method.network
    if network.is_ensemble and entry.datasets:
        yield "network.architecture: an ensemble is made with `ensemble: [NAMES]`"
    elif network.is_ensemble and entry.model:
        if any(each.lacks_encoder for each in read_members(experiment.model.folder.weights)):
            yield WITHOUT_ENCODER
        if entry.embeddings:
            yield "its members have encoders of their own, and cannot take `embeddings`"


def _cell_um(network: NetworkSettings) -> float:
    return network.stride_px * network.spacing_um
