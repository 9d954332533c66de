"""From a slide and its mask to a likelihood map, for each kind of model folder."""

from lymphstage.project.model_folder import ModelFolder
from lymphstage.project.settings import Application
from lymphstage.steps import apply_ensemble
from lymphstage.steps.mappers import MapSlide, check_head, head_mapper, network_mapper


def mapper_for(folder: ModelFolder, settings: Application) -> MapSlide:
    network, inference = folder.read_card().network, settings.inference
    if network.is_ensemble:
        return apply_ensemble.prepare(folder.weights, folder.members, inference)
    if network.head:
        check_head(folder.path, network, inference)
        return head_mapper(folder.weights, folder.encoder, network, inference.precision)
    return network_mapper(folder.weights, network, inference, settings.skip_below)
