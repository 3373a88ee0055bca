"""The tuned numbers of a default fit. `python -m benchmarks.compare constants` halves and doubles each."""

# The score, and the model that a fit returns

# Rows for each column of a covariance matrix (a diagonal one counts as one column), plus one. Under the first, maximum
# likelihood is of no use. From the second on, its error costs a fresh row under a quarter more than theory's least.
ROWS_TOO_FEW = 2.0
ROWS_ENOUGH = 5.0
# The nats that a needless component gains for each parameter: a half by chance, and more because EM picks its rows.
# Less lets the halves of a cluster beat an outlier's component. More merges clusters to save their parameters.
CHANCE_GAIN = 0.75
# A point mass is scored this many times narrower than its column's densest stretch. More lets a pile of clipped
# zeros beat a real cluster.
FLAT_GAIN = 3.0
# A component of n rows with no width of its own borrows this over n of the other components' spread. That is wide
# enough for a few stray rows to score under the lowest percent of ordinary ones.
BORROWED_WIDTH = 3.5
# No borrowed width is under this share of its lender's. SciPy refuses covariances that are much thinner.
THINNEST = 1e-3
# A rounded column may be narrower than its rounding once this many rows differ from its usual value.
ROWS_OFF_THE_MODE = 30

# The samples

# Rows that tell a good start from a bad one, for a few components.
SMALL_SAMPLE = 2048
# Rows that a first fit cannot explain, added to the sample: enough for a dozen small clusters.
STRATUM_ROWS = 512
# In the search, no row weighs more than this share of an average component, so none can pass for one.
HEAVIEST_ROW = 0.05

# The race

# Two rounds of the kinds of start, and the few that show whether a problem is easy.
MOST_STARTS = 24
FIRST_STARTS = 3
# Starts agree if their total log-likelihoods are within this many nats.
AGREEMENT = 0.1
# Components stand apart if the doubt about a row's label, in nats, is under this times the smallest weight.
APART = 0.15
# A candidate of `select` is given up if it trails one that is two sizes smaller by this many components' price in BIC.
HOPELESS = 1.2
# A candidate of `select` that borrowed its start gets a search of its own, if its criterion is this near the best.
CONTENDER = 10.0
# k-means starts for a wide model, in each metric, however small the budget.
FEWEST_KMEANS = 2
# To most kinds of start, a row beyond this many spreads from the centre is no more attractive as a seed.
FARTHEST_SEED = 8.0
# With more columns than this, one kind of start draws its seeds in towards the centre, in proportion.
SEED_COLUMNS = 24
# From this many columns, covariance matrices are costly and overfit, so cheaper models make their starts.
WIDE = 10
# Passes before the first cull, which drops hopeless runs, and before the second, which needs them nearly settled.
SHORT_RUN = 7
LONG_RUN = 20
# One run in this many survives a cull.
CULL = 3
# The passes that the budget sets aside for each run of a round, which pay for the later rounds too.
PRICE_OF_A_RUN = 25
# A search may do the work of this many passes over all rows, and this much more: a few hundredths of a second.
BUDGET_PASSES = 8
LEAST_BUDGET = 2e7

# The moves

# Moves tried at once. Their promises are rough, so the best is often not the first.
MOST_MOVES = 6
# Two components are twins, and the fit may be on a saddle, if merging them widens them by less than this, in nats.
TWINS = 0.03
# Centres for a narrow peak. One lies within reach of 6% of a component's rows 49 times in 50.
BALL_CENTRES = 64
# The most rows that each centre is measured against.
BALL_POINTS = 1024
# Steps towards a component's longest or least Gaussian direction. EM corrects what is left.
PURSUIT_STEPS = 8
