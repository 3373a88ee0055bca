"""The pass on NVIDIA GPUs: kernels in Triton, and memory from PyTorch. Merely reading a GPU's rows needs no Triton."""

from .extra import required

required("torch")
