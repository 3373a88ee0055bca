"""The pass on a CPU. `docs/internals.md` explains it."""
