"""Compiled algebra on parameters and on samples. It is the same for every back end."""
