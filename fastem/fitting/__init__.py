"""The EM loop and all that steers it: starts, stopping, repairs and online steps."""
