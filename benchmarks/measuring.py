"""Timing whole processes, and printing tables."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Measured(NamedTuple):
    seconds: float
    peak_gb: float
    output: str
    # With that of the processes that it has waited for.
    cpu_seconds: float


def measure(*command, cwd=None, python=sys.executable):
    """Run Python in a new process. The peak is that of its largest process."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([python, *map(str, command)], cwd=cwd, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if status:
        sys.exit(f"{command} failed:\n{text[-3000:]}")
    return Measured(seconds, usage.ru_maxrss * 1024 / 1e9, text, usage.ru_utime + usage.ru_stime)


def row(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def compare_rates(results):
    """Print a table from each tool's patches and seconds."""
    header("Tool", "Patches", "Seconds", "Patches a second", "lymphstage is faster by")
    rates = {tool: patches / seconds for tool, (patches, seconds) in results.items()}
    for tool, rate in rates.items():
        row(tool, *results[tool], rate, rates["lymphstage"] / rate)
