"""What a model finds on one slide."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lymphstage.inference.maps import LikelihoodMap
from lymphstage.project.rows import Category
from lymphstage.quality.doubts import Doubt
from lymphstage.quality.measures import Measures
from lymphstage.report.exports import lesions_of
from lymphstage.slides.reader import Slide
from lymphstage.slides.tissue import TissueMask
from lymphstage.staging.calls import Call
from lymphstage.staging.checks import Check
from lymphstage.staging.detections import Detections
from lymphstage.staging.findings import Finding
from lymphstage.staging.pieces import PieceCall

# They are slow to import, and `predict` needs neither.
if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Prediction:
    """What a model finds on a slide. Unless `status` is `ok`, `category` is None or a positive lower bound."""

    mask: TissueMask
    heat: LikelihoodMap
    detections: Detections
    call: Call
    # The call without readers' verdicts, and what the checks rest on.
    unreviewed: Call
    measures: Measures
    check: Check
    # The slide's file, and the detection threshold.
    path: Path
    threshold: float

    def __repr__(self) -> str:
        return f"<prediction for {self.path.name}: status {self.status}, category {self.category}>"

    @property
    def status(self) -> str:
        return self.call.status

    @property
    def finding(self) -> Finding:
        return replace(self.call.finding, status=self.status)

    @property
    def category(self) -> Category | None:
        return self.call.category

    @property
    def model_category(self) -> Category | None:
        return self.call.model_category

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.call.doubts

    @property
    def pieces(self) -> tuple[PieceCall, ...]:
        """The pieces of tissue, each with its place and its own category."""
        return self.call.pieces

    @property
    def positive_pieces(self) -> tuple[PieceCall, ...]:
        return self.call.positive_pieces

    @property
    def lesions(self) -> "pd.DataFrame":
        """Each region of the map that reaches the threshold, whether or not it counts for the category."""
        from lymphstage.api.frames import lesion_frame

        return lesion_frame(lesions_of(self.heat, self.threshold))

    def plot(
        self, *, around_um: tuple[float, float] | None = None, side_um: float = 1000, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the map over the slide: whole, or a square around an x and a y."""
        from lymphstage.api.plots import backdrop_of, plot_map, title_of

        with Slide(self.path, self.heat.mpp) as slide:
            backdrop = backdrop_of(slide, around_um, side_um)
        title = title_of(self.path.name, self.category, self.status)
        return plot_map(backdrop, self.heat, self.detections, self.doubts, title, ax)
