import numpy as np
import pytest
import shapely

from lymphstage.slides.geometry import Grid, traced


@pytest.fixture(params=range(20))
def rng(request):
    return np.random.default_rng(request.param)


def random_grid(rng):
    return Grid(rng.uniform(0.2, 9), tuple(rng.integers(1, 60, 2).tolist()), tuple(rng.uniform(-1e5, 1e5, 2)))


def test_a_cell_holds_its_centre_and_a_part_keeps_its_cells_in_place(rng):
    grid, (rows, columns) = random_grid(rng), rng.integers(-99, 99, (2, 50))
    np.testing.assert_array_equal(grid.cells_at(*grid.centres_um(rows, columns)), (rows, columns))
    np.testing.assert_allclose(
        grid.part(7, -3, (5, 5)).centres_um(rows - 7, columns + 3), grid.centres_um(rows, columns)
    )


def test_rasterising_marks_every_cell_inside_and_none_far_away(rng):
    spacing_um = rng.uniform(0.5, 8)
    area = shapely.union_all(shapely.buffer(shapely.points(rng.uniform(0, 200, (5, 2))), rng.uniform(0.1, 40, 5)))
    grid = Grid.covering(area, spacing_um, margin_um=20)
    marked, centres = grid.rasterise(area), shapely.points(*grid.centres_um(*np.indices(grid.shape)))
    assert marked[shapely.contains(area, centres)].all()
    assert shapely.dwithin(area, centres[marked], 1.5 * spacing_um).all()
    assert shapely.dwithin(shapely.get_parts(area), shapely.multipoints(centres[marked]), 1.5 * spacing_um).all()


def test_tracing_gives_exactly_the_marked_cells(rng):
    marked = rng.random(rng.integers(1, 30, 2)) < rng.random()
    area, (rows, columns) = traced(marked, left=5, top=-2), np.indices(marked.shape)
    assert (area.is_valid, area.area) == (True, marked.sum())
    np.testing.assert_array_equal(shapely.contains_xy(area, columns + 5.5, rows - 1.5), marked)
