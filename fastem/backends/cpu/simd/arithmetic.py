"""Arithmetic on vector bundles. A scalar or a single vector stands for as many copies as are needed."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from ....runtime.numba_internals import cgutils
from ....runtime.pointers import INT32, INT64, instruction
from .vectors import Vectors, bundle, convert, load_vector, shuffle, splat, split, store_vector

DOUBLE = ir.DoubleType()


def _widest(kinds: Any) -> Vectors:
    return max((kind for kind in kinds if isinstance(kind, Vectors)), key=lambda kind: kind.count)


def _parts(builder: Any, value: Any, kind: Any, result: Vectors) -> list[Any]:
    if isinstance(kind, Vectors):
        return split(builder, value) * (result.count // kind.count)
    return [splat(builder, builder.context.cast(builder, value, kind, result.dtype), result.lanes)] * result.count


def lanewise(operation: Callable[..., Any], *kinds: Any) -> Any:
    """Lift `operation(builder, *native vectors)` to bundles."""
    result = _widest(kinds)

    def emit(builder: Any, *values: Any) -> Any:
        operands = [_parts(builder, value, kind, result) for value, kind in zip(values, kinds, strict=True)]
        return bundle(builder, [operation(builder, *parts) for parts in zip(*operands, strict=True)])

    return result, emit


def _define_operator(function: Any, opcode: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _widest((left, right)) if isinstance(left, Vectors) or isinstance(right, Vectors) else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.context = context
        return lanewise(getattr(ir.IRBuilder, opcode), *signature.args)[1](builder, *args)

    type_callable(function)(lambda _: typer)
    for operands in ((Vectors, Vectors), (Vectors, types.Number), (types.Number, Vectors)):
        lower_builtin(function, *operands)(generate)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _opcode)
    _define_operator(getattr(operator, "i" + _name), _opcode)


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.type.count}{a.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type] * 3), name)
    return builder.call(function, [a, b, c])


@instruction
def fill(like: Any, value: Any, count: Any) -> Any:
    """`count` vectors for the pointer `like`, with `value` in every lane."""
    kind = Vectors(like.dtype, count.literal_value)
    return kind, lambda builder, _, scalar, __: bundle(builder, _parts(builder, scalar, value, kind))


@instruction
def fma(a: Any, b: Any, c: Any) -> Any:
    return lanewise(multiply_add, a, b, c)


@instruction
def where_less(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return lanewise(lambda ir, u, v, x, y: ir.select(ir.fcmp_ordered("<", u, v), x, y), a, b, then, otherwise)


@instruction
def where_number(values: Any, then: Any, otherwise: Any) -> Any:
    """`otherwise` goes where the values are NaN."""
    return lanewise(lambda ir, v, x, y: ir.select(ir.fcmp_ordered("ord", v, v), x, y), values, then, otherwise)


def _products(sums: Vectors, pairs: list[tuple[int, int, int]]) -> Any:
    def emit(builder: Any, left: Any, right: Any, totals: Any) -> Any:
        a, b, result = split(builder, left), split(builder, right), split(builder, totals)
        for row, column, slot in pairs:
            result[slot] = multiply_add(builder, a[row], b[column], result[slot])
        return bundle(builder, result)

    return sums, emit


@instruction
def add_products(left: Any, right: Any, sums: Any) -> Any:
    """sums[j * len(right) + i] += left[j] * right[i], ordered so that one `right` is live at a time."""
    return _products(sums, [(j, i, j * right.count + i) for i in range(right.count) for j in range(left.count)])


@instruction
def add_lower_products(left: Any, right: Any, sums: Any) -> Any:
    """As `add_products`, for i <= j only, in rows of four sums."""
    return _products(sums, [(j, i, 4 * j + i) for i in range(right.count) for j in range(i, left.count)])


@instruction
def add_parts(vectors: Any) -> Any:
    return Vectors(vectors.dtype, 1), lambda builder, v: bundle(builder, [reduce(builder.fadd, split(builder, v))])


@instruction
def multiply_parts(vectors: Any) -> Any:
    return Vectors(vectors.dtype, 1), lambda builder, v: bundle(builder, [reduce(builder.fmul, split(builder, v))])


def _exchange(builder: Any, first: Any, second: Any, step: int) -> tuple[Any, Any]:
    """One butterfly of a transpose: swap blocks of `step` lanes between two vectors."""
    n = first.type.count
    low = [n + lane - step if lane & step else lane for lane in range(n)]
    return shuffle(builder, first, second, low), shuffle(builder, first, second, [pick + step for pick in low])


def _halve_to(builder: Any, vector: Any, count: int) -> Any:
    while (n := vector.type.count) > count:
        vector = builder.fadd(*(shuffle(builder, vector, vector, range(s, s + n // 2)) for s in (0, n // 2)))
    return vector


def _four_totals(builder: Any, parts: list[Any]) -> Any:
    """The sum of each of up to four vectors, as four doubles."""
    parts = parts + [ir.Constant(parts[0].type, None)] * (4 - len(parts))
    first, second = (builder.fadd(*_exchange(builder, parts[s], parts[s + 1], 1)) for s in (0, 2))
    if first.type.count == 2:
        return shuffle(builder, first, second, range(4))
    return convert(builder, _halve_to(builder, builder.fadd(*_exchange(builder, first, second, 2)), 4), DOUBLE)


def _add_to_memory(builder: Any, pointer: Any, doubles: Any, factor: Any) -> None:
    scale = splat(builder, factor, doubles.type.count)
    store_vector(builder, pointer, multiply_add(builder, doubles, scale, load_vector(builder, pointer, doubles.type)))


@instruction
def total(vectors: Any) -> Any:
    """The sum of all lanes, as a double."""

    def emit(builder: Any, value: Any) -> Any:
        doubles = convert(builder, reduce(builder.fadd, split(builder, value)), DOUBLE)
        return builder.extract_element(_halve_to(builder, doubles, 1), INT32(0))

    return types.float64, emit


@instruction
def add_totals(doubles: Any, pitch: Any, vectors: Any, factor: Any) -> Any:
    """Add `factor` times each vector's total to memory, in rows of four that lie `pitch` apart."""

    def emit(builder: Any, pointer: Any, step: Any, value: Any, scale: Any) -> None:
        parts = split(builder, value)
        for first in range(0, len(parts), 4):
            _add_to_memory(builder, pointer, _four_totals(builder, parts[first : first + 4]), scale)
            pointer = builder.gep(pointer, [step])

    return types.void, emit


@instruction
def add_lanes(doubles: Any, pitch: Any, vectors: Any, factor: Any) -> Any:
    """Add `factor` times each vector's lanes to consecutive doubles. The vectors start `pitch` apart."""

    def emit(builder: Any, pointer: Any, step: Any, value: Any, scale: Any) -> None:
        for part in split(builder, value):
            _add_to_memory(builder, pointer, convert(builder, part, DOUBLE), scale)
            pointer = builder.gep(pointer, [step])

    return types.void, emit


@instruction
def transpose(vectors: Any) -> Any:
    """Rows of `count` consecutive numbers, as one vector for each of the `count` columns."""
    count, n = vectors.count, vectors.lanes

    def square(builder: Any, value: Any) -> Any:
        parts = split(builder, value)
        for step in (1 << bit for bit in range(n.bit_length() - 1)):
            for row in (row for row in range(n) if not row & step):
                parts[row], parts[row + step] = _exchange(builder, parts[row], parts[row + step], step)
        return bundle(builder, parts)

    def narrow(builder: Any, value: Any) -> Any:
        a, b, c, d = (split(builder, value) * 4)[:4]
        halves = shuffle(builder, a, b, range(2 * n)), shuffle(builder, c, d, range(2 * n))
        return bundle(builder, [shuffle(builder, *halves, range(j, count * n, count)) for j in range(count)])

    return vectors, square if count == n else narrow


@instruction
def mask_above(vectors: Any, limit: Any) -> Any:
    """One bit for each lane above `limit`, for at most 64 lanes."""

    def emit(builder: Any, value: Any, scalar: Any) -> Any:
        bound, mask = _parts(builder, scalar, limit, vectors)[0], INT64(0)
        for index, part in enumerate(split(builder, value)):
            bits = builder.bitcast(builder.fcmp_ordered(">", part, bound), ir.IntType(vectors.lanes))
            mask = builder.or_(mask, builder.shl(builder.zext(bits, INT64), INT64(index * vectors.lanes)))
        return mask

    return types.int64, emit


@instruction
def count_bits(mask: Any) -> Any:
    return types.int64, lambda builder, bits: builder.ctpop(bits)


@instruction
def lowest_bit(mask: Any) -> Any:
    return types.int64, lambda builder, bits: builder.cttz(bits, ir.IntType(1)(1))
