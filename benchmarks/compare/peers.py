"""Each peer as a function that runs some EM iterations from a workload's start, and returns the means.

Only the iterations are timed, without the peers' set-up or training frameworks.
"""

import importlib.util
import time

import numpy as np


def scikit_learn(workload, n_iterations):
    from sklearn.mixture import GaussianMixture

    class Timed(GaussianMixture):
        def _initialize_parameters(self, *arguments, **named):
            super()._initialize_parameters(*arguments, **named)
            self.started = time.perf_counter()

        def _m_step(self, *arguments, **named):
            super()._m_step(*arguments, **named)
            self.elapsed = time.perf_counter() - self.started

    settings = workload.settings(n_iterations)
    for name in "weights_init", "means_init", "precisions_init":
        settings[name] = settings[name].astype(workload.X.dtype)
    model = Timed(init_params="random_from_data", **settings).fit(workload.X)
    return model.elapsed, model.means_


def _batches(workload):
    import torch

    return torch.from_numpy(workload.X).split(max(2**19 // max(workload.k, workload.d), 2048))


def pomegranate(workload, n_iterations):
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel

    if workload.kind not in ("full", "diag"):
        return None
    means, covariances = (torch.from_numpy(a.astype(workload.X.dtype)) for a in (workload.means, workload.identity))
    parts = [
        Normal(m.clone(), c.clone(), covariance_type=workload.kind) for m, c in zip(means, covariances, strict=True)
    ]
    model = GeneralMixtureModel(parts, priors=torch.full((workload.k,), 1 / workload.k), check_data=False).to(
        means.dtype
    )
    started = time.perf_counter()
    for _ in range(n_iterations):
        for batch in _batches(workload):
            model.summarize(batch)
        model.from_summaries()
    return time.perf_counter() - started, np.array([part.means.numpy() for part in model.distributions])


def torchgmm(workload, n_iterations, on_card=None):
    """`on_card` has the rows, to run on a GPU."""
    import torch
    from torchgmm.bayes.gmm import GaussianMixtureModel, GaussianMixtureModelConfig
    from torchgmm.bayes.gmm.lightning_module import GaussianMixtureLightningModule

    if workload.X.dtype != np.float32 and on_card is None:
        return None
    model = GaussianMixtureModel(GaussianMixtureModelConfig(workload.k, workload.d, workload.kind))
    model.component_probs.fill_(1 / workload.k)
    model.means.copy_(torch.from_numpy(workload.means))
    model.precisions_cholesky.copy_(torch.from_numpy(workload.identity))
    X = torch.from_numpy(workload.X) if on_card is None else on_card
    module = GaussianMixtureLightningModule(model, convergence_tolerance=0).to(X.device, X.dtype)
    module.log = lambda *_, **__: None
    started = time.perf_counter()
    for _ in range(n_iterations):
        module.on_train_epoch_start()
        module.nonparametric_training_step(X, 0)
        module.nonparametric_training_epoch_end()
    means = model.means.cpu().numpy()  # this waits for a card
    return time.perf_counter() - started, means


def check_same_means(name, found, expected, dtype):
    if not (error := abs(found - expected).max()) < (1e-3 if dtype == np.float64 else 2e-2):
        raise RuntimeError(f"{name} did other work than fastem on the CPU: its means differ by {error:g}.")


def installed():
    peers = {
        "scikit-learn": ("sklearn", scikit_learn),
        "pomegranate": ("pomegranate", pomegranate),
        "torchgmm": ("torchgmm", torchgmm),
    }
    return {name: run for name, (module, run) in peers.items() if importlib.util.find_spec(module)}
