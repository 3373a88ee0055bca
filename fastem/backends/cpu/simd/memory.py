"""Instructions that move vectors to and from memory."""

from typing import Any

from llvmlite import binding, ir
from numba import from_dtype, types

from ....core.rows import STORAGE_TYPES
from ....runtime.numba_internals import cgutils
from ....runtime.pointers import INT32, INT64, instruction
from .vectors import Vectors, bundle, convert, load_vector, splat, split, store_vector


def _rows(builder: Any, pointer: Any, pitch: Any, count: int) -> list[Any]:
    return [builder.gep(pointer, [builder.mul(pitch, INT64(row))]) for row in range(count)]


@instruction
def lanes(pointer: Any) -> Any:
    count = Vectors(pointer.dtype, 1).lanes
    return types.literal(count), lambda builder, _: INT64(count)


@instruction
def load_rows(pointer: Any, pitch: Any, count: Any) -> Any:
    """`count` vectors that start `pitch` elements apart."""
    kind = Vectors(pointer.dtype, count.literal_value)
    return kind, lambda b, p, step, _: bundle(
        b, [load_vector(b, q, kind.native) for q in _rows(b, p, step, kind.count)]
    )


@instruction
def load(pointer: Any, count: Any) -> Any:
    kind = Vectors(pointer.dtype, count.literal_value)
    step = INT64(kind.lanes)
    return kind, lambda b, p, _: bundle(b, [load_vector(b, q, kind.native) for q in _rows(b, p, step, kind.count)])


@instruction
def load_each(pointer: Any, pitch: Any, count: Any) -> Any:
    """One vector for each of `count` numbers that lie `pitch` apart, filled with it."""
    kind = Vectors(pointer.dtype, count.literal_value)
    return kind, lambda b, p, step, _: bundle(
        b, [splat(b, b.load(q), kind.lanes) for q in _rows(b, p, step, kind.count)]
    )


def _store(builder: Any, pointer: Any, pitch: Any, vectors: Any) -> None:
    for target, part in zip(_rows(builder, pointer, pitch, vectors.type.count), split(builder, vectors), strict=True):
        store_vector(builder, target, convert(builder, part, pointer.type.pointee))


@instruction
def store_rows(pointer: Any, pitch: Any, vectors: Any) -> Any:
    return types.void, _store


@instruction
def store(pointer: Any, vectors: Any) -> Any:
    return types.void, lambda builder, p, v: _store(builder, p, INT64(vectors.lanes), v)


def _read(builder: Any, address: Any, stride: Any, code: Any, result: Any) -> Any:
    slot = cgutils.alloca_once(builder, result)
    done = builder.append_basic_block()
    switch = builder.switch(code, done)
    for number, dtype in enumerate(STORAGE_TYPES):
        case = builder.append_basic_block()
        switch.add_case(INT64(number), case)
        builder.position_at_end(case)
        stored = builder.context.get_value_type(from_dtype(dtype))
        values = ir.Constant(ir.VectorType(stored, result.count), None)
        for lane in range(result.count):
            place = builder.inttoptr(builder.add(address, builder.mul(stride, INT64(lane))), stored.as_pointer())
            values = builder.insert_element(values, builder.load(place, align=1), INT32(lane))
        builder.store(convert(builder, values, result.element, dtype.kind == "i"), slot)
        builder.branch(done)
    builder.position_at_end(done)
    return builder.load(slot)


@instruction
def read(address: Any, code: Any) -> Any:
    """The number at `address`, stored as STORAGE_TYPES[code]."""
    single = ir.VectorType(ir.DoubleType(), 1)
    return types.float64, lambda b, at, kind: b.extract_element(_read(b, at, INT64(0), kind, single), INT32(0))


@instruction
def read_vector(address: Any, stride: Any, code: Any, like: Any) -> Any:
    """A vector for the pointer `like`, from numbers `stride` bytes apart."""
    kind = Vectors(like.dtype, 1)
    return kind, lambda b, at, step, stored, _: bundle(b, [_read(b, at, step, stored, kind.native)])


@instruction
def align_code(_: Any) -> Any:
    """Start the next instruction on a cache line. A tight loop's speed then no longer depends on where it is loaded."""

    def emit(builder: Any, _: Any) -> None:
        binding.initialize_native_asmparser()
        builder.asm(ir.FunctionType(ir.VoidType(), []), ".p2align 6", "", [], side_effect=True)

    return types.void, emit
