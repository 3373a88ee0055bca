"""What a pass over the rows can be asked for."""

from enum import Enum, auto


class Task(Enum):
    """A hard task gives each row wholly to its most probable component, as k-means does."""

    MOMENTS = auto()
    HARD_MOMENTS = auto()
    MOMENTS_OF_LABELS = auto()  # these two read the rows' ASSIGNMENT, or else their LABEL
    MOMENTS_OF_MEMBERSHIPS = auto()
    SCORE = auto()  # the total log-likelihood
    HARD_SCORE = auto()
    HELD_MOMENTS = auto()  # these three hold each row that has a LABEL to that component
    HELD_SCORE = auto()
    HELD_HARD_SCORE = auto()
    LABELS = auto()  # from here on, there is a result for each row; noise is -1
    DRAWN_LABELS = auto()  # by their probabilities, and the same ones each time; noise is K
    SCORES = auto()
    COMPONENT_SCORES = auto()
    PROBABILITIES = auto()
    IMPUTED = auto()

    __hash__ = object.__hash__  # Enum's own is slow enough to show in a small fit


GIVEN_ASSIGNMENT = frozenset({Task.MOMENTS_OF_LABELS, Task.MOMENTS_OF_MEMBERSHIPS})
SOFT_MOMENTS = frozenset({Task.MOMENTS, Task.HELD_MOMENTS})
SUMMING = GIVEN_ASSIGNMENT | SOFT_MOMENTS | {Task.HARD_MOMENTS}
# What each task becomes for rows with labels.
HELD = {Task.MOMENTS: Task.HELD_MOMENTS, Task.SCORE: Task.HELD_SCORE, Task.HARD_SCORE: Task.HELD_HARD_SCORE}
HOLDING = frozenset(HELD.values())
