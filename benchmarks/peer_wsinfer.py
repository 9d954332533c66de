"""Time WSInfer's inference in its own environment: `peer_wsinfer.py SLIDES RESULTS PUBLISHED [--speedup]`.

RESULTS holds the patches that its command has found. The seconds include loading the model, and exclude imports.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from wsinfer.modellib.models import LocalModelTorchScript
from wsinfer.modellib.run_inference import run_inference
from wsinfer_zoo.client import ModelConfiguration

if __name__ == "__main__":
    slides, results, published = map(Path, sys.argv[1:4])
    config = ModelConfiguration.from_dict(json.loads((published / "config.json").read_text()))
    model = LocalModelTorchScript(config=config, model_path=str(published / "torchscript_model.pt"))
    shutil.rmtree(results / "model-outputs-csv")
    started = time.perf_counter()
    run_inference(slides, results, model, num_workers=1, speedup="--speedup" in sys.argv)
    seconds = time.perf_counter() - started
    (table,) = (results / "model-outputs-csv").iterdir()
    print(json.dumps({"seconds": seconds, "patches": len(table.read_text().splitlines()) - 1}))
