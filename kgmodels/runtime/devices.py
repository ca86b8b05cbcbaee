"""Turns `auto` into a device and a precision."""

import torch

from kgmodels.errors import BadInput


def choose_device(wanted: str) -> str:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted == "auto":
        # MPS lacks some sparse operations, so it is used only on request.
        return "cuda" if available["cuda"] else "cpu"
    if not available[wanted]:
        raise BadInput(f"device: '{wanted}' is not available on this machine. Use 'auto' or 'cpu'.")
    return wanted


def choose_precision(wanted: str, device: str) -> str:
    """bf16 where the hardware has it; emulated, it is slower than fp32."""
    if wanted != "auto":
        return wanted
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        native = device == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return "bf16" if native else "fp32"


def training_attention(device: str) -> str:
    """Fused attention's backward pass is ten times slower than the plain one on a CPU in bf16."""
    return "eager" if choose_device(device) == "cpu" else "sdpa"


def scoring_device(settings: object) -> str:
    """A model trained on a GPU may be scored where there is none."""
    return choose_device("cpu" if getattr(settings, "device", "cpu") == "cpu" else "auto")
