"""The Numba types that kernels handle (vector bundles, pointers, records) and how they reach memory."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_builtin, models, register_model, type_callable

from .cpu import VECTOR_BYTES

INT32, INT64 = ir.IntType(32), ir.IntType(64)
# What `read` and `read_vector` understand. A column's type code is its position here.
STORAGE_TYPES = tuple(np.dtype(code) for code in ["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1"])


class Vectors(types.Type):
    """A bundle of `count` native vectors. Operations apply to each, so a bundle is an unrolled loop."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count, self.lanes = dtype, count, VECTOR_BYTES * 8 // dtype.bitwidth
        self.native = ir.VectorType(ir.DoubleType() if dtype.bitwidth == 64 else ir.FloatType(), self.lanes)
        super().__init__(f"Vectors({dtype}, {count})")


class Pointer(types.CPointer):
    """A raw pointer. Adding an integer moves it by that many elements."""


class Record(types.Type):
    """A pointer to eight-byte fields. A field whose type is a literal is that constant."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(name)


@register_model(Vectors)
class _VectorsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vectors) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.native, kind.count))


register_model(Pointer)(models.PointerModel)
register_model(Record)(models.OpaqueModel)


def _field(context: Any, builder: Any, kind: Record, record: Any, name: str) -> Any:
    word = builder.gep(builder.bitcast(record, INT64.as_pointer()), [INT64(list(kind.fields).index(name))])
    return builder.bitcast(word, context.get_value_type(kind.fields[name]).as_pointer())


@infer_getattr
class _RecordFields(AttributeTemplate):
    key = Record

    def generic_resolve(self, kind: Record, name: str) -> Any:
        return kind.fields.get(name)


@lower_getattr_generic(Record)
def _get_field(context: Any, builder: Any, kind: Record, record: Any, name: str) -> Any:
    if isinstance(kind.fields[name], types.Literal):
        return INT64(kind.fields[name].literal_value)
    return builder.load(_field(context, builder, kind, record, name))


@lower_setattr_generic(Record)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, args[1], given, kind.fields[name])
    builder.store(value, _field(context, builder, kind, args[0], name))


for _add in (operator.add, operator.iadd):
    type_callable(_add)(lambda _: lambda p, n: p if isinstance(p, Pointer) and isinstance(n, types.Integer) else None)
    lower_builtin(_add, Pointer, types.Integer)(lambda context, builder, _, args: builder.gep(args[0], [args[1]]))


def instruction(define: Callable[..., Any]) -> Any:
    """Make an intrinsic from `define(*argument types) -> (result type, emit(builder, *values))`.

    Literal integers keep their value, so bundle sizes can be arguments.
    """

    def typer(_: Any, *kinds: Any) -> Any:
        if any(isinstance(kind, types.Literal) and not isinstance(kind, types.IntegerLiteral) for kind in kinds):
            return None
        result, emit = define(*kinds)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            builder.context = context
            value = emit(builder, *args)
            return context.get_dummy_value() if result is types.void else value

        return result(*kinds), generate

    # Numba reads the argument count from the typer's signature.
    fixed: list[Any] = [
        lambda t, a: typer(t, a),
        lambda t, a, b: typer(t, a, b),
        lambda t, a, b, c: typer(t, a, b, c),
        lambda t, a, b, c, d: typer(t, a, b, c, d),
    ]
    chosen = fixed[define.__code__.co_argcount - 1]
    chosen.__name__ = define.__name__
    return intrinsic(prefer_literal=True)(chosen)


def bundle(builder: Any, parts: Sequence[Any]) -> Any:
    return cgutils.pack_array(builder, list(parts))


def split(builder: Any, vectors: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, vectors)


def shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), list(picks)))


def splat(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, count), None), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * count)


def convert(builder: Any, vector: Any, element: Any, signed: bool = True) -> Any:
    """A vector of any numbers as a vector of `element` floats."""
    target = ir.VectorType(element, vector.type.count)
    if isinstance(vector.type.element, ir.IntType):
        return (builder.sitofp if signed else builder.uitofp)(vector, target)
    if vector.type == target:
        return vector
    return (builder.fpext if isinstance(element, ir.DoubleType) else builder.fptrunc)(vector, target)


def load_vector(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def store_vector(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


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
def load_each(pointer: Any, count: Any) -> Any:
    """One vector for each of `count` consecutive numbers, filled with it."""
    kind = Vectors(pointer.dtype, count.literal_value)
    return kind, lambda b, p, _: bundle(b, [splat(b, b.load(q), kind.lanes) for q in _rows(b, p, INT64(1), kind.count)])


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
def item_bytes(pointer: Any) -> Any:
    return types.int64, lambda builder, _: INT64(pointer.dtype.bitwidth // 8)


@instruction
def cast(address: Any, like: Any) -> Any:
    """An integer address as a pointer or record of the same type as `like`."""
    return like, lambda builder, value, model: builder.inttoptr(value, model.type)


@instruction
def address_of(pointer: Any) -> Any:
    return types.int64, lambda builder, value: builder.ptrtoint(value, INT64)


@instruction
def row_of(array: Any, row: Any) -> Any:
    """A pointer to one row of a C-ordered array."""

    def emit(builder: Any, value: Any, index: Any) -> Any:
        fields = builder.context.make_array(array)(builder.context, builder, value)
        return builder.gep(fields.data, [builder.mul(index, builder.extract_value(fields.shape, 1))])

    return Pointer(array.dtype), emit


@instruction
def fetch_add(pointer: Any, amount: Any) -> Any:
    return types.int64, lambda builder, p, n: builder.atomic_rmw("add", p, n, "seq_cst")


@instruction
def call(function: Any, address: Any) -> Any:
    """Run the compiled stage at one address on the record at another."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t]).as_pointer()
    return types.void, lambda b, f, at: b.call(b.inttoptr(f, kind), [b.inttoptr(at, cgutils.voidptr_t)])


@instruction
def align_code(_: Any) -> Any:
    """Start the next instruction on a cache line. A tight loop's speed then no longer depends on where it is loaded."""

    def emit(builder: Any, _: Any) -> None:
        binding.initialize_native_asmparser()
        builder.asm(ir.FunctionType(ir.VoidType(), []), ".p2align 6", "", [], side_effect=True)

    return types.void, emit
