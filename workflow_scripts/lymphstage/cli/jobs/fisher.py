from lymphstage.cli.jobs.train import sampler
from lymphstage.networks.device import best_device
from lymphstage.networks.files import distinct, load_network, load_tasks, save_tasks
from lymphstage.project.experiments import Experiment
from lymphstage.project.plan import Plan
from lymphstage.project.rows import Split
from lymphstage.training.loop import consolidate


def run(plan: Plan, experiment: Experiment) -> None:
    folder = experiment.model.folder
    inherited = distinct(task for parent in experiment.parents for task in load_tasks(parent.folder))
    own = consolidate(load_network(folder), sampler(plan, experiment, Split.TRAIN), experiment.method, best_device())
    save_tasks(folder, [*inherited, own])
    folder.keep(folder.fisher)
