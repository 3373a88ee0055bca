"""The stages of a pass. Each takes one tile of rows and is compiled on its own, when first needed."""
