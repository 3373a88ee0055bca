"""Raw pointers and records for compiled code, which then needs no arrays and no reference counts."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import infer_getattr, intrinsic, lower_builtin, models, register_model, type_callable

from ..core.storage import STORAGE_FIELDS
from .numba_internals import AttributeTemplate, cgutils, lower_getattr_generic, lower_setattr_generic

Address = Any  # compiled code sees a `Pointer`
INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Pointer(types.CPointer):
    """A raw pointer. Adding an integer moves it by that many elements."""


class Record(types.Type):
    """A pointer to eight-byte fields. A field whose type is a literal is that constant."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(name)


register_model(Pointer)(models.PointerModel)
register_model(Record)(models.OpaqueModel)


def _field(context: Any, builder: Any, kind: Record, record: Any, name: str) -> Any:
    word = builder.gep(builder.bitcast(record, INT64.as_pointer()), [INT64(list(kind.fields).index(name))])
    return builder.bitcast(word, context.get_value_type(kind.fields[name]).as_pointer())


@infer_getattr
class _RecordFields(AttributeTemplate):
    """Gives `record.name` the type of its field."""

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
def exponent(number: Any) -> Any:
    """The power of two at or under a float32 that is not negative."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.sub(builder.zext(builder.lshr(builder.bitcast(value, INT32), INT32(23)), INT64), INT64(127))

    return types.int64, emit


@instruction
def fetch_add(pointer: Any, amount: Any) -> Any:
    return types.int64, lambda builder, p, n: builder.atomic_rmw("add", p, n, "seq_cst")


@instruction
def call(function: Any, address: Any) -> Any:
    """Run the compiled stage at one address on the record at another."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t]).as_pointer()
    return types.void, lambda b, f, at: b.call(b.inttoptr(f, kind), [b.inttoptr(at, cgutils.voidptr_t)])


def record_reader(name: str, fields: Sequence[str]) -> Any:
    """An instruction that sees an array of integers as a record with these fields."""
    kind = Record(name, dict.fromkeys(fields, types.int64))

    def read_record(array: Any) -> Any:
        def emit(builder: Any, value: Any) -> Any:
            data = builder.context.make_array(array)(builder.context, builder, value).data
            return builder.bitcast(data, cgutils.voidptr_t)

        return kind, emit

    return instruction(read_record)


read_storage = record_reader("Storage", STORAGE_FIELDS)
