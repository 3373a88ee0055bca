"""The row of numbers that holds one run of EM. A kind of step may keep more of its own after these."""

from .layout import Layout

# SCORE is NaN until it has been worked out. Only quasi-Newton steps use the numbers from FAILURES on.
BOUND, CONVERGED, N_PASSES, SCORE, SAW_GAPS, FAILURES, N_KEPT, N_PAIRS, IS_PLAIN, RADIUS, _N_NUMBERS = range(11)

RUN = Layout(
    numbers=lambda _: _N_NUMBERS,
    start=lambda storage: storage.n_parameter_values,
    trial=lambda storage: storage.n_parameter_values,  # where the next pass looks
    best=lambda storage: storage.n_parameter_values,  # the M-step from the best point so far
    moments=lambda storage: storage.n_moment_values,  # those that `best` was made from
)

# The columns of a table of stops, which has a row for each group: the gain that a run may leave, the number of
# passes that must agree that it leaves no more, and the most passes that it may have.
TOLERANCE, WINDOW, MOST_PASSES = range(3)
MOST_WINDOW = 6
