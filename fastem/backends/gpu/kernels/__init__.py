"""The three families of kernels. Each file has its Triton code, and the class that packs for it and launches it."""

from ..extra import required

required("triton")
