"""Many mixtures of one column at once: their moments, tails and quantiles."""

from dataclasses import dataclass

import numpy as np

from .parameters import Parameters

_MOST_STEPS = 200
_SMALLEST_CHANCE = 1e-280  # under it, tails are worked out as logs


@dataclass(frozen=True)
class Univariate:
    """Each array is components x mixtures, or broadcasts to that. The last of the `weights` may be that of noise."""

    weights: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    freedom: np.ndarray | None  # of t components
    box: np.ndarray | None  # the centre and the side of the noise's

    @classmethod
    def of(cls, model: Parameters) -> "Univariate":
        """For a model with one column."""
        shape, scales = model.shape, np.broadcast_to(np.sqrt(model.variances[0]), model.means[0].shape)
        freedom, box = 1 / model.tails.T if shape.is_student else None, model.boxes[0] if shape.has_noise else None
        return cls(model.all_weights.T, model.means[0], scales, freedom, box)

    def __getitem__(self, which: np.ndarray) -> "Univariate":
        weights, means, scales, freedom, box = (
            each if each is None or each.shape[1] == 1 else each[:, which] for each in vars(self).values()
        )
        return Univariate(weights, means, scales, freedom, box)

    def _with_noise(self, own: np.ndarray, of_noise: np.ndarray) -> np.ndarray:
        return np.concatenate([own, np.broadcast_to(of_noise, (1, own.shape[1]))])

    def _total(self, values: np.ndarray) -> np.ndarray:
        return (self.weights * values).sum(axis=0)

    @property
    def _all_means(self) -> np.ndarray:
        return self.means if self.box is None else self._with_noise(self.means, self.box[0])

    def mean(self) -> np.ndarray:
        return self._total(self._all_means)

    def standard_deviation(self) -> np.ndarray:
        variances = self.scales**2
        if self.freedom is not None:
            variances = np.where(self.freedom > 2, variances * self.freedom / (self.freedom - 2), np.inf)
        if self.box is not None:
            variances = self._with_noise(variances, self.box[1] ** 2 / 12)
        return np.sqrt(self._total(np.where(self.weights > 0, variances + (self._all_means - self.mean()) ** 2, 0.0)))

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """Under each component. As in the pass, that of noise is the same outside its box."""
        squares, freedom = ((points - self.means) / self.scales) ** 2, self.freedom
        if freedom is None:
            logs = -0.5 * squares - np.log(np.sqrt(2 * np.pi) * self.scales)
        else:
            from scipy.special import betaln

            peaks = -betaln(0.5, freedom / 2) - np.log(np.sqrt(freedom) * self.scales)
            logs = peaks - (freedom + 1) / 2 * np.log1p(squares / freedom)
        return logs if self.box is None else self._with_noise(logs, -np.log(self.box[1]))

    def _tails(self, points: np.ndarray, sides: np.ndarray | float) -> np.ndarray:
        """Each component's chance of a value under the points where `sides` is 1, and over them where it is -1."""
        from scipy.special import ndtr, stdtr

        standard = sides * (points - self.means) / self.scales
        tails = ndtr(standard) if self.freedom is None else stdtr(self.freedom, standard)
        if self.box is None:
            return tails
        return self._with_noise(tails, np.clip(0.5 + sides * (points - self.box[0]) / self.box[1], 0.0, 1.0))

    def cdf(self, points: np.ndarray) -> np.ndarray:
        return np.minimum(self._total(self._tails(points, 1.0)), 1.0)

    def z_scores(self, points: np.ndarray) -> np.ndarray:
        """The standard normal values that have the same ranks."""
        from scipy.special import log_ndtr, logsumexp, ndtri, ndtri_exp

        sides = np.where(points > self.mean(), -1.0, 1.0)  # the small tail is the one that has digits
        tails = self._total(self._tails(points, sides))
        if (wrong := np.flatnonzero(tails > 0.999)).size:
            sides[wrong] *= -1
            tails[wrong] = self[wrong]._total(self[wrong]._tails(points[wrong], sides[wrong]))
        scores = sides * ndtri(np.maximum(tails, _SMALLEST_CHANCE))
        if self.freedom is None and (far := np.flatnonzero(tails < _SMALLEST_CHANCE)).size:
            own = self[far]
            logs = log_ndtr(sides[far] * (points[far] - own.means) / own.scales)
            logs = logsumexp(logs + np.log(own.weights[: len(logs)] + 1e-320), axis=0)
            scores[far] = sides[far] * ndtri_exp(np.clip(logs, -1e300, np.log(_SMALLEST_CHANCE)))
        return scores

    def _own_quantiles(self, tails: np.ndarray, sides: np.ndarray) -> np.ndarray:
        from scipy.special import ndtri, stdtrit

        standard = ndtri(tails) if self.freedom is None else stdtrit(self.freedom, tails)
        own = self.means + sides * self.scales * standard
        return own if self.box is None else self._with_noise(own, self.box[0] + sides * (tails - 0.5) * self.box[1])

    def quantiles(self, chances: np.ndarray) -> np.ndarray:
        """By Newton's method on the log of the nearer tail, kept between the components' own quantiles."""
        sides, tails = np.where(chances > 0.5, -1.0, 1.0), np.minimum(chances, 1 - chances)
        own = self._own_quantiles(tails, sides)
        low, high = (
            np.where(self.weights > 0, own, np.inf).min(axis=0),
            np.where(self.weights > 0, own, -np.inf).max(axis=0),
        )
        points = np.where(tails == 0, -sides * np.inf, self._total(own))
        going = np.flatnonzero((low < high) & (tails > 0))
        for _ in range(_MOST_STEPS):
            if not going.size:
                break
            some, now, side = self[going], points[going], sides[going]
            reached = some._total(some._tails(now, side))
            excess = side * np.log(reached / tails[going])
            low[going], high[going] = np.where(excess < 0, now, low[going]), np.where(excess < 0, high[going], now)
            proposed = now - excess * reached / some._slope(now)
            is_inside = (
                (low[going] <= proposed) & (proposed <= high[going]) & (abs(proposed - now) < 0.9 * (high - low)[going])
            )
            is_found = abs(excess) < 1e-13
            points[going] = np.where(is_found, now, np.where(is_inside, proposed, low[going] / 2 + high[going] / 2))
            going = going[~(is_found | (points[going] == now) | (is_inside & (abs(excess) < 1e-8)))]
        return points

    def _slope(self, points: np.ndarray) -> np.ndarray:
        """Of the distribution function."""
        densities = np.exp(self.log_densities(points))
        if self.box is not None:
            densities[-1] *= abs(points - self.box[0]) <= self.box[1] / 2
        return self._total(densities)
