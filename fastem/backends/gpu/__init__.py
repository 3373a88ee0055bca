"""The pass on NVIDIA GPUs: kernels in Triton, and memory from PyTorch."""

try:
    import torch as torch
    import triton as triton
except ImportError as error:
    raise ImportError(f"A GPU needs PyTorch and Triton, which fastem's `gpu` extra installs ({error}).") from error
