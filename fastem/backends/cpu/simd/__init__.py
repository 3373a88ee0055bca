"""The vector vocabulary that kernels are written in: one source for AVX-512, AVX2 and NEON."""
