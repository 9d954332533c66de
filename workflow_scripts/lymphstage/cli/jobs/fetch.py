from lymphstage.networks.backbones import fetch
from lymphstage.project.plan import Plan


def run(plan: Plan, key: str) -> None:
    fetch(plan.backbone(key), plan.results.backbone(key))
