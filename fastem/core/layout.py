"""Named blocks of numbers in a flat row, which is how Python and compiled code exchange them."""

from collections.abc import Callable
from typing import Any


def round_up(number: int, step: int) -> int:
    return (number + step - 1) // step * step


class Layout:
    """Blocks that lie one after another. Each is declared by its name, and a function that gives its length."""

    def __init__(self, **lengths: Callable[[Any], int]) -> None:
        self.lengths, self.names = lengths, tuple(lengths)

    def blocks(self, sizes: Any) -> dict[str, slice]:
        """Where each block lies. `sizes` is what the declared functions take."""
        blocks, end = {}, 0
        for name, length in self.lengths.items():
            blocks[name] = slice(end, end + length(sizes))
            end = blocks[name].stop
        return blocks

    def starts(self, sizes: Any) -> dict[str, int]:
        return {name: block.start for name, block in self.blocks(sizes).items()}

    def length(self, sizes: Any) -> int:
        return sum(length(sizes) for length in self.lengths.values())
