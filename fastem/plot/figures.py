"""What all pictures share."""

from typing import Any

NOISE_COLOUR = "0.45"
MOST_IN_A_LEGEND = 10  # components; colours repeat after that


def pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib, which fastem's `plot` extra installs.") from error
    return pyplot


def axes_or_new(ax: Any) -> Any:
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax
