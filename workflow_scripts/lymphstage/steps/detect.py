from pathlib import Path

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.settings import DetectionSettings
from lymphstage.report.exports import write_exports
from lymphstage.report.pictures import layers, save_placed, spread_layer
from lymphstage.staging.detections import Detections, detect
from lymphstage.staging.findings import Finding


def run(
    heat: Path,
    detection: DetectionSettings,
    detections: Path,
    finding: Path,
    for_viewers: list[Path],
    pictures: list[Path],
    box: Path,
    spread_picture: Path | None,
) -> None:
    loaded = LikelihoodMap.load(heat)
    peaks, found = read_map(loaded, detection)
    found.save(finding)
    write_detections(detections, for_viewers, loaded, peaks, detection)
    if spread_picture:
        spread_layer(loaded).save(spread_picture)
    save_placed([*pictures, box], layers(loaded))


def read_map(heat: LikelihoodMap, settings: DetectionSettings) -> tuple[Detections, Finding]:
    return detect(heat, settings), Finding.of(heat, settings.threshold)


def write_detections(
    table: Path, for_viewers: list[Path], heat: LikelihoodMap, detections: Detections, settings: DetectionSettings
) -> None:
    detections.save(table, heat.mpp)
    write_exports(for_viewers, heat, detections, settings.threshold)
