"""What the rarer tasks do with a table of costs. It is little work beside the costs, so it is plain PyTorch."""

import math

import torch

from ...core.tasks import GIVEN_ASSIGNMENT, HOLDING, Task
from .kernels.common import Costs

_HARD = Task.HARD_MOMENTS, Task.HARD_SCORE, Task.HELD_HARD_SCORE


def reassign(
    costs: Costs, task: Task, given: torch.Tensor, weights: torch.Tensor | float, numbers: torch.Tensor
) -> None:
    """Change the soft responsibilities into the task's own.

    `given` has its labels or memberships, if it reads any. `numbers` are those of the components.
    """
    table = costs.table
    if task in HOLDING:
        table.masked_fill_((given[..., None] >= 0) & (given[..., None] != numbers), math.inf)
    if task in _HARD:
        lowest, labels = table.min(dim=2)
        costs.scores.copy_(-weights * lowest)
        _give(costs, labels[..., None] == numbers, weights)
    elif task in GIVEN_ASSIGNMENT:
        _give(costs, given[..., None] == numbers if task is Task.MOMENTS_OF_LABELS else given, weights)
    else:
        costs.lowest.copy_(table.amin(dim=2))
        total = (costs.lowest[..., None] - table).exp2_().sum(dim=2)
        costs.normaliser.copy_(weights / total)
        costs.scores.copy_(weights * (total.log2() - costs.lowest))


def _give(costs: Costs, memberships: torch.Tensor, weights: torch.Tensor | float) -> None:
    costs.table.copy_(memberships).log2_().neg_()
    costs.lowest.zero_()
    costs.normaliser.fill_(1.0).mul_(weights)


def row_results(costs: Costs, task: Task, n_components: int, constants: torch.Tensor) -> torch.Tensor:
    """Models x rows, with one more axis if the task has a result for each component."""
    if task is Task.LABELS:
        labels = costs.table.argmin(dim=2)
        return labels.masked_fill_(labels == n_components, -1)
    if task is Task.SCORES:
        return constants[:, None] + math.log(2) * costs.scores.double()
    logs = -math.log(2) * costs.table.double()
    return logs.softmax(dim=2) if task is Task.PROBABILITIES else logs.add_(constants[:, None, None])
