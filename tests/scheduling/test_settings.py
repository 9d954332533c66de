"""Each setting in turn is changed in a project that uses every step. Exactly its readers rerun, and what follows."""

from pathlib import Path

import pytest

from in_process import pretend
from lymphstage.engine.wiring import load_pipeline
from lymphstage.project.config import Config, layered_config, merged
from lymphstage.project.plan import Plan
from lymphstage.project.section import Section
from lymphstage.scheduling.pending import Survey

# The first steps that read each section, or one of its settings.
READERS = {
    "tissue": "tissue mask",
    "network": "train train_ridge train_attention",
    **{f"network.{name}": "cache embed" for name in ("spacing_um", "apply_icc", "normalise_stain", "stain_target")},
    **{f"network.{name}": "train fetch/encoder" for name in ("arguments", "mean", "deviation", "pooling", "input_px")},
    "network.step_px": "train embed",
    "network.weights": "fetch/encoder",
    "ridge": "train_ridge",
    "attention": "train_attention",
    "cache": "cache",
    "augmentation": "train",
    "augmentation.rotate": "cache",
    "augmentation.shift_px": "cache",
    "augmentation.scale": "cache",
    "training": "train",
    "training.crop_px": "cache",
    "training.ewc_weight": "train/protected",
    "fisher": "fisher",
    "retention": "train/retained",
    "rehearsal.stored_patches": "fisher",
    "rehearsal.share": "train/retained train/protected",
    "inference": "map stager",
    "inference.precision": "map embed stager",
    # A head has one, whatever the top level says.
    "inference.orientations": "map",
    "detection.threshold": "detect check mine slide_networks stager folds",
    "detection.radius_um": "detect stager",
    "quality": "check stager",
    "stager": "slide_networks stager folds",
    # Two stages read the faint cells too, so their maps skip no orientation.
    "stager.method": "map stager folds",
    **{f"stager.{name}": "fetch/stager stager" for name in ("architecture", "weights", "arguments", "input_px")},
    **{f"stager.{name}": "stager folds" for name in ("forest", "trees", "features_per_split", "min_samples_split")},
    "stager.folds": "stager folds",
    "outlines": "outlines",
    "metrics": "evaluate",
    "metrics.by": "report/test report/validation",
    "resources": "",
    "slurm": "",
}
# Other settings get a slightly different number, or the opposite of true or false.
OTHER_VALUES = {
    "tissue.method": "otsu",
    "tissue.model": "tissue",
    "tissue.threshold_bounds": [0.02, 0.08],
    "network.mean": [0.5, 0.5, 0.5],
    "network.deviation": [0.5, 0.5, 0.5],
    "network.pooling": "patch_mean",
    "network.stain_target": [[1, 1.5, 1], [0.2, 0.8, 0.6]],
    "network.weights": "random",
    "network.arguments": {"drop_rate": 0.1},
    "augmentation.scale": [0.5, 1],
    "augmentation.contrast": [1, 1],
    "training.crop_px": 407,
    "training.label": "area",
    "training.optimiser": "rmsprop",
    "training.schedule": "halving",
    "training.precision": "float32",
    "inference.orientations": 1,
    "inference.precision": "float32",
    "stager.method": "region",
    "stager.forest": "extra_trees",
    "stager.architecture": "vgg11",
    "stager.weights": "random",
    "stager.arguments": {"drop_rate": 0.1},
    "outlines.tumour": ["normal"],
    "outlines.exclusion": ["_1"],
    "outlines.ignored": ["_1"],
    "outlines.geojson_origin": "bounds",
    "outlines.wkt_origin": "bottom",
    "metrics.by": ["label"],
    "resources.device": "cpu",
    "resources.tile_px": 512,
    "slurm.gpu_option": "gres",
}
# At the top level, these cannot be changed for all kinds of detector at once.
REFUSED = {"training.frozen_encoder", "network.architecture", "network.head"}
CONFIG = {
    "experiments": {
        "source": {"datasets": ["breast"]},
        "protected": {"datasets": ["breast"], "init": "source", "ewc": ["source"], "hard_negatives": "source"},
        "retained": {"datasets": ["breast"], "init": "source", "retain": True},
        "ridge": {"datasets": ["breast"], "network": {"architecture": "resnet18", "head": "ridge"}},
        "attention": {"datasets": ["breast"], "network": {"architecture": "resnet18", "head": "attention"}},
    },
    "tissue": {"method": "network"},
    "rehearsal": {"stored_patches": 8, "share": 0.1},
    "stager": {"method": "two_stage"},
}
ROWS = [("train", "negative"), ("train", "micro"), ("val", "micro"), ("test", "micro"), ("stage_val", "micro")]
ROWS += [("stage_train", label) for label in ("negative", "itc", "micro", "macro")]
SECTIONS = {name: field.default for name, field in Config.model_fields.items() if isinstance(field.default, Section)}
SETTINGS = [f"{section}.{name}" for section, values in SECTIONS.items() for name, _ in values]


def pipeline_with(changes):
    pipeline = load_pipeline(Plan.from_config(layered_config(merged(CONFIG, changes), local=False)))
    return pipeline, [task for tasks in pipeline.targets.values() for task in tasks]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("settings"))
        lines = ["path,annotation,mask,dataset,split,label"]
        for index, (split, label) in enumerate(ROWS):
            files = [Path(f"s{index}{ending}") for ending in (".tif", ".xml", ".png")]
            for file in (*files, Path("tissue/tissue.safetensors")):
                file.parent.mkdir(exist_ok=True)
                file.write_text(file.name)
            mask = files[2] if split in ("train", "val") else ""
            lines.append(f"{files[0]},{files[1]},{mask},breast,{split},{label}")
        Path("slides.csv").write_text("\n".join(lines))
        pretend(*pipeline_with({}))
        yield


def other_value(setting):
    if setting in OTHER_VALUES:
        return OTHER_VALUES[setting]
    section, name = setting.split(".")
    value = CONFIG.get(section, {}).get(name, getattr(SECTIONS[section], name))
    if isinstance(value, bool):
        return not value
    return value * 0.9 if isinstance(value, float) else (value or 0) + 1


def is_reader(task, readers, plan):
    whose = task.experiment
    if task.step == "fetch":
        whose = "encoder" if task.key == plan.experiments["ridge"].backbone.key else "stager"
    return task.step in readers or f"{task.step}/{whose}" in readers


@pytest.mark.parametrize("setting", [each for each in SETTINGS if each not in REFUSED])
def test_a_setting_reruns_its_readers_and_what_follows(folder, setting):
    section, name = setting.split(".")
    readers = READERS.get(setting, READERS.get(section)).split()
    pipeline, goals = pipeline_with({section: {name: other_value(setting)}})
    expected = {
        task
        for task in pipeline.upstream(goals)
        if any(is_reader(each, readers, pipeline.plan) for each in pipeline.upstream([task]))
    }
    assert set(Survey(pipeline).add(goals)) == expected
