from dataclasses import asdict, fields
from importlib.metadata import version

from lymphstage.networks.device import best_device
from lymphstage.networks.files import Task, distinct, load_network, load_tasks, save_network
from lymphstage.patches.cache import PatchCache
from lymphstage.patches.sampling import Sampler
from lymphstage.project.experiments import Experiment
from lymphstage.project.model_folder import ModelCard
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.storage import write_table
from lymphstage.training.loop import Epoch, fresh_network, train

RECORDED_PACKAGES = ("lymphstage", "torch", "numpy", "openslide-python")


def run(plan: Plan, experiment: Experiment) -> None:
    method, folder = experiment.method, experiment.model.folder
    network = load_network(experiment.init.folder) if experiment.init else fresh_network(method)
    training, validation = (sampler(plan, experiment, split) for split in (Split.TRAIN, Split.VAL))
    card = _card(plan, experiment)
    history = train(network, training, validation, _protected_tasks(experiment), method, best_device())
    save_network(folder, network)
    folder.write_card(card)
    folder.keep(folder.weights, folder.card)
    write_table(plan.results.history(experiment.name), [field.name for field in fields(Epoch)], map(asdict, history))


def sampler(plan: Plan, experiment: Experiment, split: Split) -> Sampler:
    key = experiment.cache_key
    caches: dict[str, list[PatchCache]] = {dataset: [] for dataset in experiment.datasets}
    for row in plan.training_rows(experiment, split):
        caches[row.dataset].append(PatchCache(plan.results.cache(key, row.slide)))
    return Sampler(caches, experiment.method.training.tumour_share, split)


def _protected_tasks(experiment: Experiment) -> list[Task]:
    tasks = []
    for parent in experiment.ewc:
        carried = load_tasks(parent.folder)
        # An outside model's ancestors have no names here, so naming it protects them too.
        tasks += carried[-1:] if parent.trained_here else carried
    return distinct(tasks)


def _card(plan: Plan, experiment: Experiment) -> ModelCard:
    seen = {row.file.fingerprint for row in plan.training_rows(experiment, Split.TRAIN, Split.VAL)}
    seen.update(*(parent.folder.read_card().slide_fingerprints for parent in experiment.parents))
    return ModelCard(
        network=experiment.method.network,
        training=experiment.method.training,
        augmentation=experiment.method.augmentation,
        datasets=experiment.datasets,
        slide_fingerprints=tuple(sorted(seen)),
        package_versions={package: version(package) for package in RECORDED_PACKAGES},
    )
