"""The tiny project on a real one-node Slurm. The cluster lasts for one command, which is this file as a script."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
QUICK_POLLING = ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]


def slurm(*command):
    return subprocess.check_output(command, text=True).splitlines()


def run_and_cancel_a_training():
    command = ["timeout", "-k", "20", "900", sys.executable, "-m", "lymphstage", "run", "--profile", "slurm"]
    with subprocess.Popen([*command, *QUICK_POLLING]) as run:
        while run.poll() is None and not list(Path().glob("*/experiments/source/checkpoints/*.pt")):
            time.sleep(0.1)
        for job in slurm("squeue", "--noheader", "--format=%i %k"):
            if job.endswith("rule_train_wildcards_source"):
                slurm("scancel", job.split()[0])
    fields = "--format=Comment,State,Partition,Account,ReqTRES,TimelimitRaw"
    Path("sacct.txt").write_text("\n".join(slurm("sacct", "--allocations", "--parsable2", "--noheader", fields)))
    sys.exit(run.returncode)


@pytest.mark.skipif(not os.environ.get("LYMPHSTAGE_TEST_SLURM"), reason="LYMPHSTAGE_TEST_SLURM is not set")
def test_slurm_gives_gpus_to_networks_only_resumes_a_cancelled_training_and_matches_a_local_run(project, finished):
    shutil.rmtree(project.results)
    project.configure(
        slurm={"account": "root", "cpu_partition": "cpu", "gpu_partition": "gpu"},
        # The cluster's GPUs are fake.
        resources=project.config["resources"] | {"cpu_fallback": True, "checkpoint_seconds": 1},
    )
    command = [HERE / "local_slurm.sh", sys.executable, "-P", __file__]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    jobs = [line.split("|") for line in (project.folder / "sacct.txt").read_text().splitlines()]
    for comment, _, partition, account, requested, _ in jobs:
        network = comment.split("_")[1] in ("train", "fisher", "map")
        assert (partition, account, "gres/gpu=1" in requested) == ("gpu" if network else "cpu", "root", network)
    # One pack of test slides for each experiment, and one of val slides for each dataset that it has learnt.
    assert sum(comment.startswith("rule_map") for comment, *_ in jobs) == 2 + 3
    cancelled, resumed = (job for job in jobs if job[0] == "rule_train_wildcards_source")
    assert (cancelled[1].split()[0], resumed[1]) == ("CANCELLED", "COMPLETED")
    assert int(resumed[-1]) > int(cancelled[-1])
    assert "Resuming at step" in (project.results / "logs/train/source.log").read_text()
    assert project.table("metrics.csv") == finished.table("metrics.csv")
    for name in (f"experiments/{each}/model/weights.safetensors" for each in ("source", "adapted")):
        assert (project.results / name).read_bytes() == (finished.results / name).read_bytes()


if __name__ == "__main__":
    run_and_cancel_a_training()
