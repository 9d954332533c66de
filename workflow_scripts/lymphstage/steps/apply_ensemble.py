from functools import partial
from pathlib import Path

from lymphstage.errors import InputError
from lymphstage.inference.averaging import average
from lymphstage.inference.mapping import OnProgress
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.members import WITHOUT_ENCODER, Member, read_members, unpacked
from lymphstage.project.settings import InferenceSettings
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask
from lymphstage.steps.mappers import MapSlide, check_head, head_mapper, network_mapper


def prepare(model: Path, archive: Path, inference: InferenceSettings, tile_px: int | None = None) -> MapSlide:
    """Each member maps as it did in its experiment, unless other settings are asked for, and skips no orientation."""
    members = read_members(model)
    if any(each.lacks_encoder for each in members):
        raise InputError(f"{model.parent}: {WITHOUT_ENCODER}")
    if all(each.network.head for each in members):
        check_head(model.parent, members[0].network, inference)
    changes: dict[str, object] = {} if inference.precision == "auto" else {"precision": inference.precision}
    if inference.orientations != max(each.inference.orientations for each in members):
        changes["orientations"] = inference.orientations

    def mapper_of(member: Member) -> MapSlide:
        weights, own = files[member.weights], member.inference.model_copy(update=changes)
        if member.encoder:
            return head_mapper(weights, files[member.encoder], member.network, own.precision)
        return network_mapper(weights, member.network, own, skip_below=0.0, tile_px=tile_px)

    with unpacked(archive, members) as files:
        return partial(_map_slide, list(map(mapper_of, members)))


def run(prepared: MapSlide, slide_file: Path, mpp: float | None, mask: Path, heat: Path) -> None:
    with Slide(slide_file, mpp) as image:
        prepared(image, TissueMask.load(mask), lambda _: None).save(heat)


def _map_slide(mappers: list[MapSlide], image: Slide, mask: TissueMask, progress: OnProgress) -> LikelihoodMap:
    def advance(done: int, share: float) -> None:
        progress((done + share) / len(mappers))

    return average((mapper(image, mask, partial(advance, done)) for done, mapper in enumerate(mappers)), mask)
