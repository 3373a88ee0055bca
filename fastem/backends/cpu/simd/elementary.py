"""Vector `exp2` and `log2`: polynomials whose error bounds are tested."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from ....runtime.pointers import instruction
from .arithmetic import lanewise, multiply_add
from .vectors import bundle, split

_MANTISSA_BITS = {64: 52, 32: 23}
# Results below two to this power are zero, so that no product of them is ever denormal.
EXP2_FLOOR = {64: -500.0, 32: -60.0}


def _interpolant(function: Any, degree: int, domain: list[float]) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(function, degree, domain=domain)
    return list(series.convert(kind=np.polynomial.Polynomial).coef)


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _as_integers(builder: Any, vector: Any, bits: int) -> Any:
    return builder.bitcast(vector, ir.VectorType(ir.IntType(bits), vector.type.count))


def _polynomial(builder: Any, coefficients: list[float], points: list[Any]) -> list[Any]:
    """Horner's rule, a step for all vectors at a time, so that their chains overlap."""
    values = [_constant(x, float(coefficients[-1])) for x in points]
    for c in coefficients[-2::-1]:
        values = [multiply_add(builder, v, x, _constant(x, float(c))) for v, x in zip(values, points, strict=True)]
    return values


@instruction
def exp2(vectors: Any) -> Any:
    """2**x for any x that does not overflow, exactly 1 at 0. Relative error: 5e-14 in float64, 3e-7 in float32."""
    bits = vectors.dtype.bitwidth
    mantissa = _MANTISSA_BITS[bits]
    rounder = 1.5 * 2.0**mantissa  # adding it leaves the nearest integer in the low bits

    def emit(builder: Any, value: Any) -> Any:
        slope = _interpolant(
            lambda f: math.log(2) * np.exp(f * math.log(2) / 2) * _sinhc(f), 8 if bits == 64 else 4, [-0.5, 0.5]
        )
        fractions, powers = [], []
        for x in split(builder, value):
            keep = builder.fcmp_ordered(">", x, _constant(x, EXP2_FLOOR[bits]))
            shifted = builder.fadd(x, _constant(x, rounder + 2 ** (bits - mantissa - 2) - 1))
            whole = builder.fsub(shifted, _constant(x, rounder + 2 ** (bits - mantissa - 2) - 1))
            fractions.append(builder.fsub(x, whole))
            exponent = _as_integers(builder, shifted, bits)
            power = builder.bitcast(builder.shl(exponent, _constant(exponent, mantissa)), x.type)
            powers.append(builder.select(keep, power, _constant(x, 0.0)))
        values = _polynomial(builder, [1.0, *slope], fractions)
        return bundle(builder, [builder.fmul(v, power) for v, power in zip(values, powers, strict=True)])

    return vectors, emit


def _sinhc(f: Any) -> Any:
    """sinh(y) / y at y = f ln(2) / 2, which gives (2**f - 1) / f without a division by zero."""
    return np.sinc(1j * f * math.log(2) / (2 * math.pi)).real


@instruction
def log2(vectors: Any) -> Any:
    """log2(x) for x >= 1, to a few units in the last place."""
    bits = vectors.dtype.bitwidth
    mantissa = _MANTISSA_BITS[bits]
    series = [2 / math.log(2) / (2 * n + 1) for n in range(9 if bits == 64 else 5)]

    def one(builder: Any, x: Any) -> Any:
        # x = 2**exponent * m with m between sqrt(1/2) and sqrt(2); log(m) = 2 atanh((m - 1) / (m + 1)).
        raw = _as_integers(builder, x, bits)
        shift = _constant(raw, mantissa)
        exponent = builder.lshr(builder.sub(raw, _as_integers(builder, _constant(x, math.sqrt(0.5)), bits)), shift)
        m = builder.bitcast(builder.sub(raw, builder.shl(exponent, shift)), x.type)
        s = builder.fdiv(builder.fsub(m, _constant(x, 1.0)), builder.fadd(m, _constant(x, 1.0)))
        big = _constant(x, 2.0**mantissa)
        whole = builder.fsub(builder.bitcast(builder.or_(exponent, _as_integers(builder, big, bits)), x.type), big)
        return multiply_add(builder, s, _polynomial(builder, series, [builder.fmul(s, s)])[0], whole)

    return lanewise(one, vectors)
