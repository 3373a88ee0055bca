"""Plumbing: compiling, caching, threads, interrupts, files and the machine's limits."""
