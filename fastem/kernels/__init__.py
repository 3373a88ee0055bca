"""Compiled code: the fused pass over the rows, and the small dense algebra around it."""
