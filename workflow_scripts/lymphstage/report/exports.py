"""A slide's results for QuPath and ASAP. The outlines can be corrected there, and read back as annotations."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
import shapely
import tifffile

from lymphstage.errors import InputError
from lymphstage.inference.maps import LikelihoodMap
from lymphstage.slides.geometry import Window, highest_of_blocks, traced
from lymphstage.staging.detections import Detections
from lymphstage.staging.findings import Region, regions_of
from lymphstage.storage import atomic, parse_json, write_text

TILE_PX = 256
# A region's measurements in QuPath.
MEASUREMENTS = {
    "diameter_um": "Diameter µm",
    "area_um2": "Area µm^2",
    "max_likelihood": "Max likelihood",
    "mean_likelihood": "Mean likelihood",
}


class Lesion(NamedTuple):
    region: Region
    area_um: shapely.Geometry


def write_exports(paths: Sequence[Path], heat: LikelihoodMap, detections: Detections, threshold: float) -> None:
    """Write the files that `project.paths.exports` names."""
    geojson, xml, likelihood, final = paths
    lesions = list(lesions_of(heat, threshold))
    _write_geojson(geojson, heat, lesions, detections)
    points_px = np.column_stack([detections.x_um, detections.y_um]) / heat.mpp
    write_asap(xml, chain(_rings_px(lesions, heat.mpp), (("detections", point[None]) for point in points_px)))
    cells = _whole_cells(heat)
    _write_pyramid(likelihood, (heat.likelihood[cells] * 255).round().astype(np.uint8), heat)
    _write_pyramid(final, heat.final[cells].view(np.uint8) * np.uint8(255), heat)


def _whole_cells(heat: LikelihoodMap) -> Window:
    """Leave out the last row and column, which can overhang the slide, unless they hold tissue.

    ASAP scales a map by the slide's sides over the map's, rounded down, and draws none if the two differ.
    """
    rows, columns = heat.grid.shape
    spare_row, spare_column = (
        rows > 1 and not heat.likelihood[-1].any(),
        columns > 1 and not heat.likelihood[:, -1].any(),
    )
    return slice(0, rows - spare_row), slice(0, columns - spare_column)


def lesions_of(heat: LikelihoodMap, threshold: float) -> Iterator[Lesion]:
    for found in regions_of(heat, threshold):
        cells = traced(found.inside, found.left, found.top)
        yield Lesion(found.region, shapely.transform(cells, lambda xy: xy * heat.grid.spacing_um + heat.grid.origin_um))


def _areas_um(lesions: Sequence[Lesion]) -> np.ndarray:
    return np.array([lesion.area_um for lesion in lesions], object)


def _rings_px(lesions: Sequence[Lesion], mpp: float) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each polygon's outline and then its holes, with their groups. Shapely is quick on whole arrays only."""
    polygons = shapely.get_parts(_areas_um(lesions))
    rings, owners = shapely.get_rings(polygons, return_index=True)
    points = np.split(shapely.get_coordinates(rings) / mpp, np.cumsum(shapely.get_num_coordinates(rings)))
    for is_outer, closed in zip(np.diff(owners, prepend=-1), points, strict=False):
        yield "metastases" if is_outer else "exclusion", closed[:-1]


def _write_geojson(path: Path, heat: LikelihoodMap, lesions: Sequence[Lesion], detections: Detections) -> None:
    dots = shapely.points(np.column_stack([detections.x_um, detections.y_um]))
    shapes_um = np.append(_areas_um(lesions), np.asarray(dots))
    shapes = shapely.transform(shapes_um, lambda xy: ((xy - heat.shown_from_um) / heat.mpp).round(2))
    measurements = chain(
        ({name: getattr(lesion.region, field) for field, name in MEASUREMENTS.items()} for lesion in lesions),
        ({"Likelihood": probability} for probability in detections.probability.tolist()),
    )

    def feature(geometry: str, measured: dict[str, float]) -> str:
        # No class: whether a region counts as tumour is decided later, and a negative slide has regions too.
        properties = {"objectType": "annotation", "measurements": measured}
        return json.dumps({"type": "Feature", "geometry": json.loads(geometry), "properties": properties})

    # As text, since the coordinates of many regions would take gigabytes as lists.
    features = ", ".join(map(feature, shapely.to_geojson(shapes), measurements))
    write_text(path, f'{{"type": "FeatureCollection", "features": [{features}]}}')


def read_lesions(geojson: Path, mpp: float, shown_from_um: tuple[float, float]) -> Iterator[Lesion]:
    """Yield the lesions that were exported of a map with this `mpp` and `shown_from_um`."""
    try:
        for feature in parse_json(geojson)["features"]:
            if feature["geometry"]["type"] != "Point":
                measured, shape = feature["properties"]["measurements"], shapely.geometry.shape(feature["geometry"])
                region = Region(**{field: measured[name] for field, name in MEASUREMENTS.items()})
                yield Lesion(region, shapely.transform(shape, lambda xy: xy * mpp + shown_from_um))
    except (FileNotFoundError, KeyError, TypeError) as error:
        raise InputError(f"{geojson} is missing, or has been edited. Delete it, and run or predict again") from error


def write_asap(path: Path, outlines: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write polygons and dots, each given as its group and its points in level-0 pixels.

    As text, since a tree of a million points is slow and takes most of a gigabyte.
    """
    groups: dict[str, str] = {}
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write("<?xml version='1.0' encoding='utf-8'?>\n<ASAP_Annotations><Annotations>")
        for number, (group, points) in enumerate(outlines, start=1):
            kind, quoted = "Dot" if len(points) == 1 else "Polygon", groups.setdefault(group, quoteattr(group))
            file.write(f'<Annotation Name="Annotation {number}" Type="{kind}" PartOfGroup={quoted} Color="#F4FA58">')
            numbered = enumerate(np.asarray(points).tolist())
            coordinates = (f'<Coordinate Order="{order}" X="{x:.2f}" Y="{y:.2f}" />' for order, (x, y) in numbered)
            file.write(f"<Coordinates>{''.join(coordinates)}</Coordinates></Annotation>")
        file.write("</Annotations><AnnotationGroups>")
        for quoted in groups.values():
            file.write(f'<Group Name={quoted} PartOfGroup="None" Color="#64FE2E"><Attributes /></Group>')
        file.write("</AnnotationGroups></ASAP_Annotations>")


def _write_pyramid(path: Path, level: np.ndarray, heat: LikelihoodMap) -> None:
    """Start at the corner that QuPath shows, to half a cell. Coarser levels keep the highest cell of each four."""
    spacing_um = heat.grid.spacing_um
    left, top = (
        round((own - shown) / spacing_um) for own, shown in zip(heat.grid.origin_um, heat.shown_from_um, strict=True)
    )
    level = np.pad(level[max(-top, 0) :, max(-left, 0) :], [(max(top, 0), 0), (max(left, 0), 0)])
    with atomic(path) as scratch, tifffile.TiffWriter(scratch) as tiff:
        for index in range(max(int(np.ceil(np.log2(max(level.shape) / TILE_PX))), 1) + 1):
            tiff.write(
                level,
                tile=(TILE_PX, TILE_PX),
                # ASAP refuses the usual code for Deflate.
                compression="lzw",
                resolution=(1e4 / spacing_um / 2**index,) * 2,
                resolutionunit="centimeter",
                subfiletype=int(index > 0),
                metadata=None,
            )
            level = highest_of_blocks(level, 2)
