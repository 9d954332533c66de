from lymphstage.cli.jobs.train import sampler
from lymphstage.networks.device import best_device
from lymphstage.networks.files import distinct, load_network, load_tasks, save_tasks
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.training.loop import consolidate
from lymphstage.training.rehearsal import load_sample, store_sample


def run(plan: Plan, experiment: Experiment) -> None:
    folder = experiment.model.folder
    inherited = distinct(task for parent in experiment.parents for task in load_tasks(parent.folder))
    training = sampler(plan, experiment, Split.TRAIN)
    own = consolidate(load_network(folder), training, experiment.method, best_device())
    save_tasks(folder, [*inherited, own])
    folder.keep(folder.fisher)
    # Only an experiment that asks for it holds pixels, its ancestors' included.
    folder.rehearsal.unlink(missing_ok=True)
    if experiment.method.rehearsal.stored_patches:
        store_sample(
            folder.rehearsal, training, load_sample(experiment.init.folder.rehearsal) if experiment.init else ()
        )
        folder.keep(folder.rehearsal)
