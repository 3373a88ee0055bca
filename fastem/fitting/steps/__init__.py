"""The kinds of step: what EM does with a pass's moments."""
