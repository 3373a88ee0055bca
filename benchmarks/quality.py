"""How often a default fit misses clusters that were planted."""

from .planted import FAMILIES, wrong_seeds
from .workloads import IS_SMOKE, Benchmark, cases

_SEEDS = range(1 if IS_SMOKE else 20)


class Quality(Benchmark):
    params, param_names = (cases(*FAMILIES),), ("family",)

    def track_wrong_fits(self, family):
        return 100 * len(wrong_seeds(family, _SEEDS)) / len(_SEEDS)

    track_wrong_fits.unit = "% wrong"
