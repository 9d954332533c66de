"""TIAToolbox's map of a slide, in its own environment: `peer.py SLIDE MASK.png MODEL ORIENTATIONS written|tuned`."""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["THP_MEM_ALLOC_ENABLE"] = "0"

import torch
from tiatoolbox.models.engine.io_config import IOSegmentorConfig
from tiatoolbox.models.engine.semantic_segmentor import SemanticSegmentor
from tiatoolbox.models.models_abc import ModelABC
from tiatoolbox.wsicore.wsireader import WSIReader

sys.path.insert(0, str(Path(__file__).parents[1] / "workflow_scripts"))
from lymphstage.networks.device import computing_in
from lymphstage.networks.files import load_network
from lymphstage.project.model_folder import ModelFolder
from plain import plain_likelihood

CPU = torch.device("cpu")


class Wrapped(ModelABC):
    def __init__(self, network, orientations, tuned):
        super().__init__()
        self.network = network.folded().placed(CPU) if tuned else network
        self.orientations, self.tuned = orientations, tuned

    def forward(self, images):
        with computing_in("auto" if self.tuned else "float32", CPU):
            return plain_likelihood(self.network, images if self.tuned else images.contiguous(), self.orientations)

    @staticmethod
    def infer_batch(model, batch_data, *, device):
        with torch.inference_mode():
            cells = model(batch_data.permute(0, 3, 1, 2) / 255)
        return cells.repeat_interleave(16, 1).repeat_interleave(16, 2)[..., None].numpy()


def main(slide, mask, model, orientations, form):
    started = time.perf_counter()
    wrapped = Wrapped(load_network(ModelFolder(Path(model))), int(orientations), form == "tuned")
    # The level that lymphstage uses, so that neither resamples.
    info = WSIReader.open(slide).info
    mpp = min((info.mpp[0] * factor for factor in info.level_downsamples), key=lambda mpp: abs(mpp - 0.5))
    resolution = {"units": "mpp", "resolution": mpp}
    io = IOSegmentorConfig(
        input_resolutions=[resolution],
        output_resolutions=[resolution],
        save_resolution=resolution,
        patch_input_shape=[1287, 1287],
        patch_output_shape=[1024, 1024],
        stride_shape=[1024, 1024],
    )
    with tempfile.TemporaryDirectory() as folder:
        SemanticSegmentor(wrapped, batch_size=1, verbose=False).run(
            [Path(slide)],
            masks=[Path(mask)],
            ioconfig=io,
            patch_mode=False,
            save_dir=Path(folder, "out"),
            output_type="zarr",
            return_probabilities=True,
        )
        print("\nseconds", time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
