import os
import tempfile
import threading

import pytest

from lymphstage.project.run_settings import Resources
from lymphstage.scheduling.machine import Machine, one_gpu_of


@pytest.mark.parametrize(("chosen", "gpus"), [("2, 3", ("2", "3")), ("", ()), ("-1", ()), (None, ("0", "1"))])
def test_the_gpus_are_the_chosen_ones_or_all_that_the_driver_lists(monkeypatch, tmp_path, chosen, gpus):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 0; echo 1\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr(os, "environ", {} if chosen is None else {"CUDA_VISIBLE_DEVICES": chosen})
    os.environ["PATH"] = str(tmp_path)
    assert Machine.local(1, Resources()).gpus == gpus


def test_each_gpu_has_one_job_at_a_time(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    taken = []

    def job():
        with one_gpu_of("01"):
            taken.append(os.environ["CUDA_VISIBLE_DEVICES"])

    with one_gpu_of("01"):
        job()
        with one_gpu_of("01"):
            (waiting := threading.Thread(target=job)).start()
            waiting.join(0.2)
            assert taken == ["1"]
        waiting.join()
    assert taken == ["1", "1"]
