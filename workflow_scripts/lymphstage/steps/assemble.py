from pathlib import Path

from lymphstage.pipeline.arguments import Files
from lymphstage.project.hashes import fingerprint
from lymphstage.project.kinds import OTHER_TOOL
from lymphstage.project.members import Member, save_members
from lymphstage.project.model_folder import ModelCard, ModelFolder
from lymphstage.project.settings import InferenceSettings, NetworkSettings
from lymphstage.steps.cards import card_of


def run(
    member_weights: Files,
    member_cards: Files,
    encoders: Files,
    inferences: list[InferenceSettings],
    network: NetworkSettings,
    weights: Path,
    card: Path,
    archive: Path,
    history: Path,
) -> None:
    cards, next_encoders = [ModelCard.load(path) for path in member_cards], iter(encoders)
    members, files = [], {}

    def packed(path: Path) -> str:
        name = fingerprint(path)
        files[name] = path
        return name

    for path, each, inference in zip(member_weights, cards, inferences, strict=True):
        has_encoder = each.network.head and each.network.architecture != OTHER_TOOL
        encoder = packed(next(next_encoders)) if has_encoder else None
        members.append(Member(network=each.network, inference=inference, weights=packed(path), encoder=encoder))
    datasets = tuple(sorted({name for each in cards for name in each.datasets}))
    described = card_of([], member_cards, network).model_copy(update={"datasets": datasets})

    ModelFolder(weights.parent).clear()
    history.unlink(missing_ok=True)
    save_members(weights, archive, members, files)
    described.save(card)
