"""ONNX Runtime, with its telemetry off."""

import os
from typing import Any

# The library reads this as it loads, so it must be set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from eyeground.core.errors import WrongCall

onnxruntime.disable_telemetry_events()


def open_session(weights: bytes, gpu: bool = False) -> Any:
    """A session on one thread: many files are shared out by process, which scales better."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # Each network would keep its peak for good, and leave a worker no room to decode a large picture.
    options.enable_cpu_mem_arena = False
    # A planned block for all tensors is too large for malloc to keep, and would be faulted in for every picture.
    options.enable_mem_pattern = False
    providers = ["CPUExecutionProvider"]
    if gpu:
        providers.insert(0, gpu_provider())
    try:
        session = onnxruntime.InferenceSession(weights, options, providers=providers)
    except Exception as error:  # Its errors share no base.
        raise WrongCall(f"ONNX Runtime can't load the model: {error}") from error
    # Left alone, it goes on with the CPU when the GPU fails, at the start or later.
    session.disable_fallback()
    if session.get_providers()[0] != providers[0]:
        raise WrongCall(
            f"ONNX Runtime could not start its {providers[0]}; check the driver, or leave out --gpu"
        )
    return session


def gpu_provider() -> str:
    available = onnxruntime.get_available_providers()
    for name in ("CUDAExecutionProvider", "DmlExecutionProvider", "CoreMLExecutionProvider"):
        if name in available:
            return name
    raise WrongCall("this ONNX Runtime has no GPU provider; install onnxruntime-gpu or onnxruntime-directml")
