"""Rough estimates for the steps that make and apply ensembles. See `costs.py`."""

import functools

from lymphstage.pipeline.costs import BASE_MB, DENSENET_SIZE, LOADED_COPIES, MODEL_MB, Cost, Workload, mapping_by
from lymphstage.project.known_encoders import EncoderSize
from lymphstage.project.members import read_members

COPIED_MB_PER_SECOND = 100

# Every slide asks the same. A model that is replaced has another fingerprint.
_members_in = functools.cache(lambda path, fingerprint: read_members(path))


def assembling(work: Workload) -> Cost:
    sizes = (model.encoder_size or DENSENET_SIZE for model in work.experiment.members.values())
    stored_mb = MODEL_MB + sum(size.weights_mb for size in sizes)
    return Cost(5 + stored_mb / COPIED_MB_PER_SECOND, BASE_MB, stored_mb)


def averaging(work: Workload) -> Cost:
    return Cost(0.1 + work.gb * len(work.experiment.members), BASE_MB + 1000 * work.gb, work.tissue_mpx / 35)


def applying(work: Workload) -> Cost:
    """The members are in memory together, and map one after another."""
    model = work.experiment.model
    listing, each_cost, weights_mb = model.sources[model.folder.weights.name], [], 0.0
    for member in _members_in(listing.path, listing.fingerprint):
        network = member.network
        size = EncoderSize.of(network.architecture) if network.kind.has_backbone else DENSENET_SIZE
        each_cost.append(mapping_by(work, network, 1 if network.head else work.method.inference.orientations, size))
        weights_mb += size.weights_mb
    mem_mb = max(cost.mem_mb for cost in each_cost) + LOADED_COPIES * weights_mb
    return Cost(sum(cost.seconds for cost in each_cost), mem_mb, averaging(work).disk_mb, network=True)
