"""Where a network runs, and in which precision."""

import ctypes
import platform

import torch

from lymphstage.errors import InputError
from lymphstage.project.settings import Precision

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def require_gpu() -> None:
    """Compute on the GPU: a driver can list a card that this build of PyTorch has no code for."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except (AssertionError, RuntimeError) as error:
        raise InputError(
            f"This job was given a GPU, but PyTorch {torch.__version__} on {platform.node()} cannot use it: {error}. "
            "Install a PyTorch that suits the driver, or set resources.device to cpu"
        ) from error


def reuse_memory() -> None:
    """Keep freed blocks for the next step. Fresh pages for each tensor cost a third of the time on the CPU.

    This suits training only: with a map's tiles of many sizes, the heap would grow to twice the need.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def computing_in(precision: Precision, device: torch.device) -> torch.autocast:
    reduced = has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    return torch.autocast(device.type, torch.bfloat16, enabled=reduced)
