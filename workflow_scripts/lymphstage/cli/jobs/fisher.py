from lymphstage.cli.jobs.train import sampler
from lymphstage.networks.device import best_device
from lymphstage.networks.files import distinct, load_moments, load_network, load_tasks, save_moments, save_tasks
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.training.loop import consolidate, measure_inputs
from lymphstage.training.rehearsal import load_sample, store_sample


def run(plan: Plan, experiment: Experiment) -> None:
    folder, method, init = experiment.model.folder, experiment.method, experiment.init
    network, training = load_network(folder), sampler(plan, experiment, Split.TRAIN)
    inherited = distinct(task for parent in experiment.parents for task in load_tasks(parent.folder))
    save_tasks(folder, [*inherited, consolidate(network, training, method, best_device())])
    folder.keep(folder.fisher)
    if not method.network.from_timm:
        earlier = load_moments(init.folder) if init and init.folder.moments.exists() else {}
        own = measure_inputs(network, training, method, best_device())
        save_moments(folder, {name: moments.cpu() + earlier.get(name, 0) for name, moments in own.items()})
        folder.keep(folder.moments)
    # Only an experiment that asks for it holds pixels, its ancestors' included.
    folder.rehearsal.unlink(missing_ok=True)
    if method.rehearsal.stored_patches:
        store_sample(folder.rehearsal, training, load_sample(init.folder.rehearsal) if init else ())
        folder.keep(folder.rehearsal)
