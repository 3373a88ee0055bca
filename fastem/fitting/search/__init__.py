"""Finding where the final run starts: varied starts, a race among them, and moves out of a local optimum."""
