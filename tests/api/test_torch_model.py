"""A user's own module, mapped and scored."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from torch import nn

import lymphstage
from factories import GLASS, PINK, PURPLE, noise, square
from lymphstage import InputError, TorchModel
from lymphstage.demo.slides import write_pyramid
from lymphstage.report.exports import write_asap
from lymphstage.slides.reader import Slide

PATCHES = {"spacing_um": 2.0, "patch_px": 24}


class Darkness(nn.Module):
    """Its `view` would fail on channels that are stored last, and its dropout outside `eval`."""

    def __init__(self, outputs=lambda dark: dark):
        super().__init__()
        self.copy, self.dropout, self.outputs = nn.Conv2d(3, 3, 1, bias=False), nn.Dropout(0.9), outputs
        nn.init.dirac_(self.copy.weight)

    def forward(self, images):
        green = self.dropout(self.copy(images)).view(len(images), -1).chunk(3, dim=1)[1]
        return self.outputs(40 * ((PINK[1] + PURPLE[1]) / 510 - green.mean(1, keepdim=True)))


def write_node(path, lesion_px, seed):
    pixels = np.full((768, 1024, 3), GLASS, np.uint8)
    pixels[64:704, 64:960] = PINK
    pixels[128 : 128 + lesion_px, 256 : 256 + lesion_px] = PURPLE
    pixels[64:704, 64:960] -= cv2.resize(np.roll(noise((160, 224)), seed, 0)[..., :1] // 8, (896, 640))[..., None]
    write_pyramid(path, pixels, 0.5)
    return path


@pytest.fixture(scope="module")
def ill(tmp_path_factory):
    return write_node(tmp_path_factory.mktemp("slides") / "ill.tif", 480, 0)


def test_each_cell_is_the_modules_answer_for_its_patch_and_the_module_is_left_alone(ill):
    module = Darkness().train()
    found = TorchModel(module, **PATCHES).predict(ill)
    assert module.training
    assert (found.heat.grid.spacing_um, found.model_category) == (16, "micro")
    rows, columns = np.nonzero(found.heat.likelihood)
    with Slide(ill) as slide:
        corners = np.round(np.transpose(found.heat.grid.centres_um(rows, columns)) / 2 - 12).astype(int).tolist()
        patches = np.stack([slide.view(2).read(top, left, (24, 24)) for left, top in corners])
    expected = module.eval()(torch.from_numpy(patches).permute(0, 3, 1, 2).contiguous() / 255).sigmoid()
    np.testing.assert_allclose(found.heat.likelihood[rows, columns], expected.detach().flatten(), atol=1e-5)
    assert found.lesions[["x_um", "y_um"]].to_numpy().tolist() == [pytest.approx([248, 184], abs=16)]


def among_three(dark):
    return torch.cat([dark - np.log(2), torch.zeros_like(dark), dark - np.log(2)], dim=1)


@pytest.mark.parametrize(
    ("outputs", "options"),
    [
        (torch.flatten, {"inference": {"orientations": 8, "skip_orientations": False}}),
        (torch.sigmoid, {"probabilities": True}),
        (lambda dark: torch.cat([dark, 0 * dark], dim=1)[..., None, None], {"tumour_class": 0}),
        (among_three, {"tumour_class": [0, 2]}),
        (lambda dark: among_three(dark).softmax(1), {"tumour_class": [0, 2], "probabilities": True}),
    ],
)
def test_every_form_of_output_gives_the_same_map(ill, outputs, options):
    plain, other = (TorchModel(Darkness(), **PATCHES), TorchModel(Darkness(outputs), **PATCHES, **options))
    np.testing.assert_allclose(other.predict(ill).heat.likelihood, plain.predict(ill).heat.likelihood, atol=1e-4)


@pytest.mark.parametrize(
    ("module", "options", "fault"),
    [
        (Darkness(among_three), {}, "has 3 outputs. Say which is tumour"),
        (Darkness(among_three), {"tumour_class": 3}, "some of the outputs 0 to 2"),
        (Darkness(among_three), {"tumour_class": [0, 1, 2]}, "and not all"),
        (Darkness(lambda dark: among_three(dark).softmax(1)), {"tumour_class": 1}, "Give probabilities=True"),
        (Darkness(lambda dark: dark + 99), {"probabilities": True}, "are no probabilities"),
        (Darkness(lambda dark: (dark, dark)), {}, "returns a tuple"),
        (Darkness(lambda dark: dark * np.nan), {}, "gives no number"),
        (nn.Conv2d(3, 1, 3), {}, r"gives \(3, 1, 22, 22\)"),
        (nn.Linear(5, 1), {}, r"fails on float32 patches of the shape \(3, 3, 24, 24\)"),
        (Darkness(), {"step_px": 25}, "step_px is larger than patch_px"),
        (Darkness(), {"spacing_um": 0}, "spacing_um"),
        (Darkness(), {"inference": {"orientation": 8}}, "did you mean inference.orientations"),
        (Darkness(), {"tissue": {"method": "network"}}, "tissue.model names no folder"),
        (torch.sigmoid, {}, "needs a torch.nn.Module"),
    ],
)
def test_a_module_that_cannot_be_mapped_is_refused_at_once(module, options, fault):
    with pytest.raises(InputError, match=fault):
        TorchModel(module, **PATCHES | options)


def test_a_module_is_scored_on_a_sheet_by_its_own_calls(tmp_path):
    write_asap(tmp_path / "a.xml", [("tumour", square(256, 128, 480))])
    lines = ["path,label,annotation,centre"]
    # The last has an outline around normal tissue, so its lesion is missed.
    for seed, (label, lesion_px) in enumerate([("negative", 0), ("negative", 0), ("micro", 480), ("micro", 0)]):
        write_node(tmp_path / f"{seed}.tif", lesion_px, seed)
        lines.append(f"{seed}.tif,{label},{'a.xml' if label == 'micro' else ''},{seed % 2}")
    (tmp_path / "slides.csv").write_text("\n".join(lines))
    scored = TorchModel(Darkness(), **PATCHES).score(tmp_path / "slides.csv", by="centre")
    values = scored.metrics.set_index("metric")["value"]
    assert values[["sensitivity", "specificity"]].tolist() == [0.5, 1]
    assert scored.missed["slide"].tolist() == ["3"]
    assert scored.groups.query("metric == 'sensitivity'").set_index("group")["value"].to_dict() == {"0": 1, "1": 0}


def test_the_public_names_show_in_completion_without_being_imported():
    code = "import lymphstage, sys; print(*dir(lymphstage)); print(*sys.modules)"
    names, modules = map(str.split, subprocess.check_output([sys.executable, "-c", code], text=True).splitlines())
    public = [name for name in names if not name.startswith("_")]
    assert {"Model", "TorchModel", "open_results", "score"} < set(public)
    assert not {"torch", "pandas", "numpy", "matplotlib"} & set(modules)
    assert all(callable(getattr(lymphstage, name)) for name in public)
