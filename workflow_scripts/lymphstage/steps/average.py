from pathlib import Path

from lymphstage.inference.averaging import average
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.pipeline.arguments import Files
from lymphstage.slides.tissue import TissueMask


def run(maps: Files, mask: Path, heat: Path) -> None:
    average(map(LikelihoodMap.load, maps), TissueMask.load(mask)).save(heat)
