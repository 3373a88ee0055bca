"""Moves out of a local optimum, after Ueda's split-and-merge EM: free a component, and give it part of another."""

from typing import NamedTuple

import numpy as np

from ...core.padding import padded_rows, similar_sizes
from ...core.tasks import Task
from ...model.noise import log_densities, noise_as_component
from ...model.parameters import Parameters
from ...runtime.sharing import shared
from .. import constants
from ..runs import Runs
from .mergers import Mergers
from .score import Assessment
from .splits import N_KINDS, splits_of
from .taming import tamed_offsets
from .trials import Trials

_BATCH_VALUES = 1 << 17
_SAME_ROWS = 0.02  # a component keeps its splits if no more than this share of its rows have changed


class Plans(NamedTuple):
    """Lists of moves. In each, the `freed` component's rows go to its partner, and it takes those of a split."""

    models: np.ndarray  # that each plan changes
    plans: np.ndarray  # that each move belongs to
    freed: np.ndarray
    splits: np.ndarray  # the donor times N_KINDS, plus the kind


def freeable(assessment: Assessment, only_idle: bool) -> tuple[Parameters, Mergers, np.ndarray]:
    """The models as they are scored, their mergers, and which of their components a move may free.

    An idle component is empty, or another's twin, or far narrower than the score believes. Noise is never freed, but
    as one more component it can take rows and give them.
    """
    shape, models = assessment.shape, assessment.widened
    is_narrow = (models.pivots > 2 * assessment.models.pivots).any(axis=2)
    mergers = Mergers(models := noise_as_component(models) if shape.has_noise else models)
    if shape.has_noise:
        mergers.let_noise_take_rows(log_densities(assessment.models.boxes))
    is_free = np.zeros(models.weights.shape, bool)
    is_free[:, : shape.n_components] = mergers.is_idle[:, : shape.n_components] | is_narrow | (not only_idle)
    return models, mergers, is_free


class Moves:
    """The moves that one run of each of some groups could make, to be tried a few at a time.

    `earlier` holds those of runs that these came from. Most moves leave most components as they were.
    """

    def __init__(self, trials: Trials, runs: Runs, only_idle: bool, earlier: "Moves | None" = None) -> None:
        assert trials.sample is not None
        self.trials, self.sample, self.models = trials, trials.sample, runs.best.copy()
        shape, k = runs.shape, runs.shape.n_weights
        self._widened, mergers, is_free = freeable(trials.assess(runs), only_idle)
        # What a component gains by chance is lost in a merger, and won back in a split.
        chance = constants.CHANCE_GAIN * shape.n_parameters / shape.n_components / trials.n_rows[runs.groups, None]
        losses = np.maximum(mergers.losses - chance, 0.1 * mergers.losses).round(9)
        self._losses, self._partners = np.where(is_free & (losses < np.inf), losses, np.inf), mergers.partners
        # The most probable labels would clip components where they overlap.
        self._labels = trials.estep.per_row(self.models, Task.DRAWN_LABELS)
        self._gains = np.full((len(runs), k, N_KINDS), -np.inf)
        self._leaves = np.zeros(self._labels.shape, np.uint8)  # a bit for each kind of split
        self._find_splits(earlier, is_free.max(axis=1))
        # Every single move frees the cheapest component.
        promises = self._gains.reshape(len(runs), -1) - self._losses.min(axis=1, keepdims=True)
        self._promises = np.fmax(promises.round(9), -np.inf)

    def _find_splits(self, earlier: "Moves | None", is_wanted: np.ndarray) -> None:
        (n_models, length), groups, k = self._labels.shape, self.models.groups, self.models.shape.n_weights
        n_sets, is_real = n_models * k, np.arange(length) < self.sample.sizes[groups, None]
        firsts = k * np.arange(n_models)[:, None]
        sets = np.where(is_real, self._labels + firsts, n_sets)
        sizes = np.bincount(sets.ravel(), minlength=n_sets + 1)[:-1]
        is_due = (sizes > 1) & is_wanted.repeat(k)
        if earlier is not None:
            same = earlier.models.groups.searchsorted(groups)
            has_moved = (earlier._labels[same] != self._labels) & is_real
            changes = np.concatenate([sets[has_moved], (earlier._labels[same] + firsts)[has_moved]])
            is_kept = is_due & (np.bincount(changes, minlength=n_sets) <= _SAME_ROWS * sizes)
            self._gains.reshape(n_sets, -1)[is_kept] = earlier._gains[same].reshape(n_sets, -1)[is_kept]
            self._leaves, is_due = earlier._leaves[same] * ~has_moved, is_due & ~is_kept
        order = sets.astype(np.min_scalar_type(n_sets)).argsort(axis=None, kind="stable")
        starts, due = sizes.cumsum() - sizes, np.flatnonzero(is_due)
        widths = np.sqrt(np.sort(self._widened.variances, axis=1)[:, self.models.shape.n_covariances // 2])

        def split(batch: np.ndarray) -> None:
            places, is_member = padded_rows(starts[due[batch]], sizes[due[batch]])
            self._split(due[batch] // k, due[batch] % k, order[places] % length, is_member, widths)

        n_columns = self.models.shape.n_features + 8  # each row has about this many values in the making
        batches = similar_sizes(sizes[due], n_columns, _BATCH_VALUES)
        shared(split, batches, is_worthwhile=sizes[due].sum() * n_columns > 2 * _BATCH_VALUES)

    def _split(self, m: np.ndarray, c: np.ndarray, rows: np.ndarray, is_member: np.ndarray, widths: np.ndarray) -> None:
        """Component `c` of model `m` has these rows, for a list of them."""
        models, places = self._widened, self.models.groups[m, None] * self._labels.shape[1] + rows
        offsets = (self.sample.values.take(places, axis=0) - models.means[m, c, None]).swapaxes(1, 2).copy()
        offsets[np.isnan(offsets)] = 0.0
        shares = self.sample.shares.take(places) * is_member
        totals, whiteners = shares.sum(axis=1, keepdims=True), models.whiteners[m, c % models.shape.n_covariances]
        if models.shape.is_student:
            offsets = tamed_offsets(offsets, whiteners, models.tails[m, c])
        gains, leaves = splits_of(models.shape, offsets, shares / totals, is_member.sum(axis=1), widths[m], whiteners)
        self._gains[m, c] = totals * gains
        bits = np.packbits(leaves, axis=1, bitorder="little")[:, 0]
        self._leaves.put((m[:, None] * self._labels.shape[1] + rows)[is_member], bits[is_member])

    @property
    def best_promises(self) -> np.ndarray:
        """For each model, of the moves that are left."""
        return self._promises.max(axis=1)

    def take(self, counts: np.ndarray, least_promises: np.ndarray, sure_promises: np.ndarray) -> Runs | None:
        """Up to `counts` new runs for each model.

        One has all the moves with sure promises that go together, and the others have one move each.
        """
        together = self._together(np.where(counts > 0, np.maximum(least_promises, sure_promises), np.inf))
        counts = counts - np.bincount(together.models, minlength=len(counts))
        order = np.argsort(-self._promises, axis=1, kind="stable")[:, : counts.max()]
        is_taken = np.take_along_axis(self._promises, order, 1) > least_promises[:, None]
        m, turn = np.nonzero(is_taken & (np.arange(order.shape[1]) < counts[:, None]))
        singles = Plans(m, len(together.models) + np.arange(len(m)), self._losses.argmin(axis=1)[m], order[m, turn])
        if not len(m) + len(together.models):
            return None
        self._promises[m, singles.splits] = -np.inf
        alone = np.flatnonzero(counts[together.models[together.plans]] == 0)  # or they would be offered again
        self._promises[together.models[together.plans[alone]], together.splits[alone]] = -np.inf
        return Runs.new(
            self._applied(Plans(*map(np.concatenate, zip(together, singles, strict=True)))), self.trials.steps
        )

    def _together(self, least_promises: np.ndarray) -> Plans:
        """Pair the best splits with the cheapest mergers, for as long as that promises, using no component twice."""
        each, k = np.arange(len(self._losses)), self.models.shape.n_weights
        untried = np.where(self._promises.reshape(self._gains.shape) > -np.inf, self._gains, -np.inf)
        gains, kinds, losses = untried.max(axis=2), untried.argmax(axis=2), self._losses.copy()
        moves = [np.zeros((3, 0), int)]
        for _ in range(k // 2 if k > 3 else 0):
            donors, freed = gains.argmax(axis=1), losses.argmin(axis=1)
            if not (m := np.flatnonzero(gains[each, donors] - losses[each, freed] > least_promises)).size:
                break
            moves.append(np.array([m, freed[m], donors[m] * N_KINDS + kinds[m, donors[m]]]))
            for used in donors, freed, self._partners[each, freed]:
                gains[each, used], losses[each, used] = -np.inf, np.inf
                losses[self._partners == used[:, None]] = np.inf
        m, freed, splits = np.concatenate(moves, axis=1)
        models = np.flatnonzero(is_many := np.bincount(m, minlength=len(each)) > 1)
        return Plans(models, models.searchsorted(m[is_many[m]]), freed[is_many[m]], splits[is_many[m]])

    def _applied(self, moves: Plans) -> Parameters:
        """A start for each plan. Components that no move touches keep their places."""
        (models, plans, freed, splits), shape = moves, self.models.shape
        (donors, kinds), partners = np.divmod(splits, N_KINDS), self._partners[models[plans], freed]
        # A row's new label follows from its old one, and from its bits.
        relabelling = np.tile(np.arange(shape.n_weights)[:, None], (len(models), 1, 1 << N_KINDS))
        relabelling[plans, freed] = partners[:, None]
        leaves = np.arange(1 << N_KINDS) >> kinds[:, None] & 1
        relabelling[plans, donors] = np.where(leaves, freed[:, None], relabelling[plans, donors])
        edited = relabelling[np.arange(len(models))[:, None], self._labels[models], self._leaves[models]]
        touched = np.zeros((len(models), shape.n_weights), bool)
        touched[plans, freed] = touched[plans, partners] = touched[plans, donors] = True
        starts = self.models[models]
        if shape.is_student:  # each row keeps the tail weight that it had
            origins = np.tile(np.arange(shape.n_components), (len(models), 1))
            origins[plans, freed] = np.where(donors < shape.n_components, donors, freed)
            moments = self.trials.estep.moments(starts.reordered(origins), Task.MOMENTS_OF_LABELS, edited)
        else:
            moments = self.trials.moments_of(edited, starts.groups)
        fresh = self.trials.steps.m_step(moments)
        starts.all_weights[touched] = fresh.all_weights[touched]
        starts.all_weights[:] /= starts.all_weights.sum(axis=1, keepdims=True)
        touched = touched[:, : shape.n_components]
        starts.means[touched] = fresh.means[touched]
        if shape.is_student:
            starts.tails[touched] = fresh.tails[touched]
        replaced = slice(None) if shape.is_tied or shape.covariance.is_coupled else touched
        starts.covariances[replaced] = fresh.covariances[replaced]
        starts.whiteners[replaced] = fresh.whiteners[replaced]
        return starts
