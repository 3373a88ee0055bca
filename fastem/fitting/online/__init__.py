"""Fitting a stream, a batch at a time."""
