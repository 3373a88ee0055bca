"""The public classes: they check arguments, call down, and hold the result."""
