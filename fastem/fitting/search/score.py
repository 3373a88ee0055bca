"""The one score that chooses among models: an estimate of how well each would predict rows that it has not seen.

It is the mean log-likelihood, less what each covariance owes to luck. A covariance with rows enough and no flat
direction owes nothing, so ordinary fits are ranked by their likelihood. It needs the moments alone, and no pass.
"""

import numpy as np

from ...core.lazy import lazy
from ...model.matrices import diagonal_of
from ...model.moments import BatchMoments
from ...model.parameters import Parameters, factored
from ...runtime.interrupts import interruptibly
from .. import constants
from ..problem import Problem
from ..shrinkage import rows_of_covariances, shortage

_STRENGTHS = np.geomspace(1e-5, 1.0, 41)  # of the shrinkage, to choose from


def typical(variances: np.ndarray, votes: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Each column's geometric mean over the covariances of each model, or `otherwise` where none has a vote."""
    votes = votes + 1e-300
    total = votes.sum(axis=1, keepdims=True) + 1e-9
    return np.exp(((votes * np.log(variances)).sum(axis=1, keepdims=True) + 1e-9 * np.log(otherwise)) / total)


class Assessment:
    """How far to trust each covariance of some models, given the moments that they were made from.

    `rows` is the number of rows in each component, and `n_rows` that of each model's group.
    The arrays run over models, covariances and columns.
    """

    def __init__(
        self,
        problem: Problem,
        models: Parameters,
        moments: BatchMoments,
        rows: np.ndarray,
        n_rows: np.ndarray,
        is_sampled: bool,
    ) -> None:
        self._is_sampled = is_sampled
        self.problem, self.shape, self.models, self.moments = problem, models.shape, models, moments
        self.component_rows, self.scales = rows, problem.scales[models.groups]
        self.resolution, self._pivots = problem.resolution[models.groups], models.pivots
        self.rows, self.freedom = rows_of_covariances(self.shape, rows)
        self._own_length = self.shape.row_length if self.shape.covariance.has_free_correlations else 1
        self.shortage = shortage(self._own_length, self.freedom)
        self.shares = 1 - moments.noise_weights.sum(axis=1, keepdims=True) if self.shape.is_tied else moments.weights
        self._all_rows = self.rows.sum(axis=1, keepdims=True)
        if self.shape.has_noise:
            self._all_rows += moments.noise_weights * n_rows[:, None]
        self.variances = self.as_isotropic(np.maximum(moments.variances, 0.0))
        if self.shape.covariance.is_coupled:
            self.variances = self._as_coupled(self.variances)

    def _as_coupled(self, variances: np.ndarray) -> np.ndarray:
        """The models' variances, in so far as the rows fill them. A shared part is filled if any rows fill it."""
        covariance, filled = self.shape.covariance, np.minimum(variances / self.resolution, 1.0)
        if covariance.shape == "E":
            volumes = filled.max(axis=2, keepdims=True) if covariance.volume == "V" else 1.0
            filled = filled.max(axis=1, keepdims=True) * volumes
        return np.where(filled < 1, filled * np.minimum(self.models.variances, self.resolution), self.models.variances)

    def as_isotropic(self, variances: np.ndarray) -> np.ndarray:
        """As the covariance type has them."""
        if not self.shape.is_isotropic:
            return variances
        return np.broadcast_to(variances.mean(axis=-1, keepdims=True), variances.shape)

    @lazy
    def is_thin(self) -> np.ndarray:
        """Where the columns before this one determine it."""
        models = self.models
        is_dependent = self._pivots < constants.THINNEST * models.variances
        return is_dependent & self.problem.regulariser.is_binding(models) if is_dependent.any() else is_dependent

    @lazy
    def is_sound(self) -> np.ndarray:
        """For each model, whether all its covariances have rows enough, and are much wider than the rounding."""
        is_doubted = (np.minimum(self._pivots, self.variances) <= 10 * self.resolution) | self.is_thin
        return ~(is_doubted.any(axis=2) | (self.shortage > 0) | (self.component_rows < 2)).any(axis=1)

    @lazy
    def _are_ordinary(self) -> bool:
        """Then the models are scored by their likelihoods."""
        return bool(self.is_sound.all() and not self.scales.atom_shares.any())

    @lazy
    def _unresolved(self) -> np.ndarray:
        """The share of the column's least variance that the rows do not fill."""
        return np.maximum(1 - self.variances / self.resolution, 0.0)

    @lazy
    def _atoms(self) -> tuple[np.ndarray, np.ndarray]:
        """The share of the rows that lie on a column's point masses, and the variance that blurring those adds.

        Every model is scored on the same blurred rows, so none gains without bound by closing in on them.
        """
        scales, moments = self.scales, self.moments
        if not scales.atom_shares.any():
            return np.zeros(1), np.zeros(1)
        widths = scales.peak[..., None] / constants.FLAT_GAIN
        shares = np.broadcast_to(scales.atom_shares, (*self.variances.shape, scales.atoms.shape[3]))
        if not self.shape.is_tied:  # by Cantelli's inequality, no greater share of a component can lie on an atom
            variances = np.maximum(moments.variances, 0.0)[..., None] + scales.floor[..., None] ** 2
            most = variances / (variances + (moments.means[..., None] - scales.atoms) ** 2)
            shares = np.minimum(most, shares / (self.shares[..., None, None] + 1e-300))
        blur = (shares * np.maximum(widths**2 - self.resolution[..., None], 0.0)).sum(axis=3)
        return shares.max(axis=3), self.as_isotropic(blur)

    @lazy
    def typical_variances(self) -> np.ndarray:
        """Of the components that are not flat."""
        votes = self.shares[..., None] * (1 - self._unresolved)
        return typical(self.models.variances, votes, self.as_isotropic(self.scales.spread**2))

    def _blurred(self, variances: np.ndarray, is_thin: np.ndarray | bool) -> np.ndarray:
        """Variances of the rows, as they would be if no two rows could share a value."""
        (on_atom, blur), flatness = self._atoms, self._unresolved
        # Rounding adds its variance to a narrow component. From about one step wide, a component does not notice it.
        variances = np.maximum(variances, self.resolution + 0.9 * variances) + blur
        if not (flatness.any() or np.any(is_thin)):
            return variances
        peaks = self.as_isotropic(self.scales.peak**2)
        unexplained = np.maximum(flatness - on_atom, is_thin)
        return np.maximum(variances, unexplained * peaks / constants.FLAT_GAIN**2)

    @lazy
    def _fair_pivots(self) -> np.ndarray:
        own = np.maximum(self._pivots - self.resolution * self._unresolved, 0.0)
        return np.maximum(self._blurred(own, self.is_thin), self._pivots)

    @lazy
    def _unbiased(self) -> np.ndarray:
        """What to multiply the rows' covariances by."""
        return (self.rows / np.maximum(self.freedom, 0.5))[..., None]

    @lazy
    def _fair_variances(self) -> np.ndarray:
        """For covariances that are short of rows. The fewer those are, the more likely that they are close by luck."""
        usual, rows = self.typical_variances, np.maximum(self.rows, 1.0)[..., None]
        variances = self._blurred(self.variances * self._unbiased, False)
        return variances + usual * (constants.BORROWED_WIDTH / rows) ** 2

    @lazy
    def _leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """For each covariance short of rows: what leaving a row out costs its log density, and the best shrinkage.

        This is Hoffbeck and Landgrebe's leave-one-out likelihood, with each row given the mean leverage, as in
        generalised cross-validation.
        """
        shape, d, which = self.shape, self.shape.n_features, self.shortage > 0
        fair, unbiased = self._fair_variances[which], self._unbiased[which]
        rows, freedom = np.maximum(self.rows[which], 1.0), np.maximum(self.freedom[which], 0.5)
        # A fresh row is farther than a fitted one, from a mean and in variances that are themselves uncertain.
        inflation = 2 - self.freedom[which] / rows
        inflation *= 1 + 2 / np.maximum(freedom * (d if shape.is_isotropic else 1) - 2, 2.0)
        fresh, strengths = inflation * d, np.ones(len(rows))
        # A shape that all components share is as thin for a fresh row as for a fitted one.
        is_shared = shape.covariance.is_coupled and shape.covariance.shape == "E"
        pivots = (self.models.variances if is_shared else self._pivots)[which]
        if self._own_length == 1:
            fitted = (self.variances / self.models.variances)[which].sum(axis=1)
        else:
            scatters = self._scatters(which)
            fitted, scales = _mean_distances(self.models.whiteners[which], scatters), np.sqrt(unbiased / fair)
            correlations = scatters * scales[:, None] * scales[..., None]
            n_borrowed = d - diagonal_of(correlations).sum(axis=1)
            diagonal_of(correlations)[:] = 1.0
            fresh, strengths = _best_shrinkage(np.nan_to_num(correlations), n_borrowed, freedom, inflation)
        losses, best = np.zeros(which.shape), np.ones(which.shape)
        losses[which] = 0.5 * (np.log(fair / pivots).sum(axis=1) + fresh - fitted)
        best[which] = strengths
        return losses, best

    def _scatters(self, which: np.ndarray) -> np.ndarray:
        """With the rows' own correlations, and the volumes that the model allows."""
        scatters = self.moments.covariances[which]
        if not self.shape.covariance.is_coupled:
            return scatters
        stretch = np.sqrt(self.variances[which] / np.maximum(diagonal_of(scatters), 1e-300))
        return scatters * stretch[:, None] * stretch[..., None]

    @property
    def best_strengths(self) -> np.ndarray:
        """The shrinkage of each covariance's correlations that would predict best."""
        return self._leave_one_out[1]

    @lazy
    def widened(self) -> Parameters:
        """The models, with the widths that they are scored by."""
        if self._are_ordinary:
            return self.models
        added = self._fair_pivots - self._pivots
        if self.shortage.any():
            added = np.maximum(added, self.shortage[..., None] * (self._fair_variances - self.models.variances))
        if not added.any():
            return self.models
        widened = self.models.copy()
        diagonal_of(widened.covariances)[:] += added
        return factored(widened)

    @lazy
    def overfit(self) -> np.ndarray:
        """What each model's mean log-likelihood exceeds its score by."""
        if self._are_ordinary:
            return self._chance_gain if self._is_sampled else np.zeros(len(self.models))
        # No row uses the width of a flat direction, which spares it the half nat that any other direction costs.
        unused = np.maximum(self._unresolved, self.is_thin)
        losses = 0.5 * (np.log(self._fair_pivots / self._pivots) + unused).sum(axis=2)
        if self.shortage.any():
            losses += self.shortage * (self._leave_one_out[0] - losses)
        return (self.shares * losses).sum(axis=1) + self._chance_gain + self._lone_rows

    @property
    def _chance_gain(self) -> np.ndarray:
        """What covariances with rows enough gain by chance, beyond what they would if all had rows enough.

        Those that are short of rows have paid for their luck already. In a sample, luck is worth less to a
        component whose rows each stand for fewer.
        """
        each = constants.CHANCE_GAIN * self.shape.n_parameters / self.shape.n_covariances
        usual = 1 / self._all_rows
        row_shares = self.shares / np.maximum(self.rows, 1.0) if self._is_sampled else usual
        is_empty = np.maximum(1 - self.rows, 0.0)  # leaving a component out saves nothing
        return each * ((1 - self.shortage) * row_shares - (1 - is_empty) * usual).sum(axis=1)

    @property
    def _lone_rows(self) -> np.ndarray | float:
        """A row with a mean to itself predicts nothing. With a shared covariance it pays what it would with its own."""
        if not self.shape.is_tied:
            return 0.0
        is_alone = np.clip(2 - self.component_rows, 0.0, 1.0)
        return (
            (self.moments.weights * is_alone).sum(axis=1)
            * self.shape.n_features
            * (np.log(constants.BORROWED_WIDTH) + 2)
        )

    @property
    def unused_parameters(self) -> np.ndarray:
        """For each model, its covariances' parameters that rest on few rows, in so far as BIC overcharges them.

        BIC charges log N for each parameter, but those of a small component are learnt from its own rows alone.
        """
        if not self.shortage.any():
            return np.zeros(len(self.models))
        shape, rows = self.shape, np.maximum(self.rows, 1.0)
        each = shape.n_covariance_parameters / shape.n_covariances
        fair = np.maximum(np.log(rows), 2 * constants.CHANCE_GAIN)  # the score has refunded this much already
        overcharge = 1 - fair / np.log(self._all_rows + (rows - self.rows).sum(axis=1, keepdims=True) + 1e-9)
        return each * (self.shortage * np.maximum(overcharge, 0.0)).sum(axis=1)


def _mean_distances(whiteners: np.ndarray, scatters: np.ndarray) -> np.ndarray:
    """The mean squared Mahalanobis distance from their mean, of rows with these covariances."""
    whitened = interruptibly(np.matmul, whiteners, scatters) if whiteners.shape[-1] > 1 else whiteners * scatters
    return (whitened * whiteners).sum(axis=(-2, -1))


def _best_shrinkage(
    correlations: np.ndarray, n_borrowed: np.ndarray, freedom: np.ndarray, inflation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each matrix's least log determinant plus a fresh row's squared distance, and the shrinkage that gives it."""
    eigenvalues = np.maximum(interruptibly(np.linalg.eigvalsh, correlations), 0.0)[:, None]
    freedom, strengths = freedom[:, None], np.maximum(_STRENGTHS, np.minimum(freedom[:, None] ** -2.0, 1.0))
    shrunk = eigenvalues + strengths[..., None] * (1 - eigenvalues)
    distance = (eigenvalues / shrunk).sum(axis=2)
    leverage = np.clip((1 - strengths) * (distance - n_borrowed[:, None]) / freedom, 0.0, 1 - 1e-9)
    costs = np.log(shrunk).sum(axis=2) + np.log1p(-leverage) + inflation[:, None] * distance / (1 - leverage)
    best = np.arange(len(costs)), costs.argmin(axis=1)
    return costs[best], strengths[best]


def classification_likelihood(models: Parameters, moments: BatchMoments) -> np.ndarray:
    """The mean log-likelihood of hard-labelled rows, each under its own component, from their moments."""
    shares, distances = moments.weights, _mean_distances(models.whiteners, moments.covariances)
    densities = -0.5 * (np.log(2 * np.pi * models.pivots).sum(axis=2) + distances)
    return (shares * (np.log(shares + 1e-300) + densities)).sum(axis=1)
