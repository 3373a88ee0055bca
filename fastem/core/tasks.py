"""What a pass over the rows can be asked for."""

from enum import Enum, auto


class Task(Enum):
    """A hard task gives each row wholly to its most probable component, as k-means does."""

    MOMENTS = auto()
    HARD_MOMENTS = auto()
    MOMENTS_OF_LABELS = auto()  # these two read the rows' ASSIGNMENT
    MOMENTS_OF_MEMBERSHIPS = auto()
    SCORE = auto()  # the total log-likelihood
    HARD_SCORE = auto()
    LABELS = auto()  # from here on, there is a result for each row
    DRAWN_LABELS = auto()  # by their probabilities, and the same ones each time
    SCORES = auto()
    COMPONENT_SCORES = auto()
    PROBABILITIES = auto()
    IMPUTED = auto()

    __hash__ = object.__hash__  # Enum's own is slow enough to show in a small fit


GIVEN_ASSIGNMENT = frozenset({Task.MOMENTS_OF_LABELS, Task.MOMENTS_OF_MEMBERSHIPS})
SUMMING = GIVEN_ASSIGNMENT | {Task.MOMENTS, Task.HARD_MOMENTS}
