"""The float type that suits the hardware. This imports PyTorch, so only workers import it."""

from functools import cache

import torch


@cache
def quickest_precision(device: torch.device) -> torch.dtype:
    """Return the float type in which a device multiplies matrices fastest.

    Args:
        device: A GPU or the CPU.
    """
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Without instructions for it, bfloat16 is emulated and slow. PyTorch 2.4 cannot tell.
    return torch.bfloat16 if getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() else torch.float32
