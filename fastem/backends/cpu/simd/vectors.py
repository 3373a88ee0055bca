"""The type of a bundle of vectors, and the LLVM code that instructions on it are built from."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from ....runtime.numba_internals import cgutils
from ....runtime.pointers import INT32
from .cpu import VECTOR_BYTES


class Vectors(types.Type):
    """A bundle of `count` native vectors. Operations apply to each, so a bundle is an unrolled loop."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count, self.lanes = dtype, count, VECTOR_BYTES * 8 // dtype.bitwidth
        self.native = ir.VectorType(ir.DoubleType() if dtype.bitwidth == 64 else ir.FloatType(), self.lanes)
        super().__init__(f"Vectors({dtype}, {count})")


@register_model(Vectors)
class _VectorsModel(models.PrimitiveModel):
    """To LLVM, a bundle is an array of native vectors."""

    def __init__(self, manager: Any, kind: Vectors) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.native, kind.count))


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
