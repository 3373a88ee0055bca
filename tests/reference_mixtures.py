"""Slow, obvious EM for any covariance model, with noise, t components, labels, fixed parameters, weights and gaps."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, logsumexp
from scipy.stats import multivariate_normal, multivariate_t

import fastem
from tests import reference
from tests.reference_covariances import ALIASES, constrained


@dataclass(frozen=True)
class Mixture:
    kind: str
    weights: np.ndarray  # with that of any noise last
    means: np.ndarray
    covariances: np.ndarray  # K x D x D; the scales of t components
    freedom: np.ndarray | None = None
    box: np.ndarray | None = None  # the corners

    @classmethod
    def random(cls, kind, k, d, separation=3.0, seed=0, is_student=False, has_noise=False):
        weights, means, scatters, _ = reference.random_model("full", k, d, separation, seed)
        scatters = scatters * np.random.default_rng(seed).uniform(0.5, 2, (k, 1, 1))
        box = np.array([means.min(axis=0) - 3, means.max(axis=0) + 4]) if has_noise else None
        covariances, weights = (
            constrained(kind, scatters, weights, scatters),
            np.r_[0.9 * weights, 0.1] if has_noise else weights,
        )
        return cls(kind, weights, means, covariances, np.geomspace(2.5, 30, k) if is_student else None, box)

    @classmethod
    def of(cls, model):
        """From fastem's public attributes."""
        (k, d), box = model.means_.shape, getattr(model, "noise_box_", None)
        code = ALIASES.get(model.covariance_type_, model.covariance_type_)
        freedom = getattr(model, "degrees_of_freedom_", None)
        widths = model.covariances_ if freedom is None else model.scales_
        matrices = widths if code[2] != "I" else np.reshape(widths, (-1, 1 if code[1] == "I" else d, 1)) * np.eye(d)
        weights = model.weights_ if box is None else np.r_[model.weights_, model.noise_weight_]
        return cls(code, weights, model.means_, np.broadcast_to(matrices, (k, d, d)), freedom, box)

    def to_fastem(self):
        given = self.weights, self.means, self.covariances, ALIASES.get(self.kind, self.kind)
        if self.freedom is None:
            return fastem.GaussianMixture.from_params(*given, noise_box=self.box)
        return fastem.StudentMixture.from_params(*given, degrees_of_freedom=self.freedom, noise_box=self.box)

    def log_joint(self, X, labels=None):
        logs = np.tile(np.log(self.weights), (len(X), 1))
        for seen, rows in reference.patterns(X):
            for k in range(len(self.means) if seen.any() else 0):
                own = self.means[k, seen], self.covariances[k][np.ix_(seen, seen)]
                density = multivariate_normal(*own) if self.freedom is None else multivariate_t(*own, self.freedom[k])
                logs[rows, k] += density.logpdf(X[rows][:, seen])
            if self.box is not None:
                logs[rows, -1] -= np.log(np.ptp(self.box, axis=0)[seen]).sum()
        if labels is not None:
            logs[(labels[:, None] >= 0) & (labels[:, None] != np.arange(len(self.weights)))] = -np.inf
        return logs

    def score(self, X, row_weights=None, labels=None):
        return np.average(logsumexp(self.log_joint(X, labels), axis=1), weights=_observed(X, row_weights))

    def step(self, X, row_weights=None, labels=None, fixed=None):
        """`fixed` lists the components of some of "weights", "means", "covariances" and "degrees_of_freedom"."""
        logs, fixed = self.log_joint(X, labels), fixed or {}
        shares = np.exp(logs - logsumexp(logs, axis=1, keepdims=True)) * _observed(X, row_weights)[:, None]
        counts, means, scatters, freedom = shares.sum(axis=0), [], [], []
        for k, (mean, covariance) in enumerate(zip(self.means, self.covariances, strict=True)):
            filled, extra = reference.completed(X, mean, covariance, shares[:, k])
            pulls = shares[:, k]
            if self.freedom is not None:
                squares = np.einsum("ni,in->n", filled - mean, np.linalg.solve(covariance, (filled - mean).T))
                u = (self.freedom[k] + (~np.isnan(X)).sum(axis=1)) / (self.freedom[k] + squares)
                freedom.append(_next_freedom(self.freedom[k], u, ~np.isnan(X), shares[:, k]))
                pulls = pulls * u
            means.append(mean if k in fixed.get("means", ()) else np.average(filled, 0, pulls))
            scatters.append((((filled - means[k]).T * pulls) @ (filled - means[k]) + extra) / counts[k])
        covariances = np.array(constrained(self.kind, np.array(scatters), counts[: len(means)], self.covariances))
        for k in fixed.get("covariances", ()):
            covariances[k] = self.covariances[k]
        for k in fixed.get("degrees_of_freedom", ()):
            freedom[k] = self.freedom[k]
        is_free, weights = ~np.isin(np.arange(len(counts)), fixed.get("weights", ())), self.weights.copy()
        weights[is_free] = counts[is_free] / (counts[is_free].sum() or 1) * weights[is_free].sum()
        freedom = np.array(freedom) if freedom else None
        return replace(self, weights=weights, means=np.array(means), covariances=covariances, freedom=freedom)

    def after(self, n_steps, *arguments, **keywords):
        model = self
        for _ in range(n_steps):
            model = model.step(*arguments, **keywords)
        return model

    def assert_equals(self, model, tolerance):
        found = Mixture.of(model)
        for name in "weights", "means", "covariances":
            np.testing.assert_allclose(getattr(found, name), getattr(self, name), tolerance, tolerance, err_msg=name)
        if self.freedom is not None:
            np.testing.assert_allclose(1 / found.freedom, 1 / self.freedom, atol=5 * tolerance)


def _observed(X, row_weights):
    return (1.0 if row_weights is None else row_weights) * ~np.isnan(X).all(axis=1)


def _next_freedom(freedom, u, is_observed, shares):
    """Hasannasab, Hertrich, Laus and Steidl's step, with a tangent for what gaps change."""

    def expected(v, d):
        return np.log(v / (v + d)) - digamma(v / 2) + digamma((v + d) / 2)

    d = is_observed.shape[1]
    found = np.average(
        u - 1 - np.log(u) + expected(freedom, d) - expected(freedom, is_observed.sum(axis=1)), weights=shares
    )
    return np.clip(brentq(lambda v: expected(v, d) - found, 1e-3, 1e7, rtol=1e-14), 1, 1000)
