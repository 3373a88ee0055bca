import os

import matplotlib
from hypothesis import settings

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # test processes share the cores
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
