"""A value of n float32 lanes for numba, which LLVM maps to whatever SIMD registers there are.

Left to itself, numba vectorises short loops badly or not at all. With lanes, a kernel says
`total(query * key)`. They take `+`, `-` and `*`, with each other or a number on the right.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from torch import Tensor

helper = numba.njit(inline="always", error_model="numpy")  # inlined, so constants stay constant
LANES = 16  # what the widest registers hold
FLOAT, INT = ir.FloatType(), ir.IntType(32)
FAST = ("reassoc", "contract", "nsz", "nnan")  # infinities keep their meaning


def kernel(function: Callable | None = None, parallel: bool = False) -> Any:
    """Compile at first use, and keep the result on disk if numba finds a place to write it."""
    if function is None:
        return partial(kernel, parallel=parallel)
    jit = partial(numba.njit, nogil=True, parallel=parallel, error_model="numpy")
    try:
        return jit(cache=True)(function)
    except RuntimeError:
        return jit(cache=False)(function)


def array_of(tensor: Tensor) -> np.ndarray:
    """A contiguous tensor's memory. NumPy has no bf16, so that comes as uint16."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def tensor_of(array: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if array.dtype == np.uint16 else tensor


def on_all_cores(work: Callable, *tensors: Tensor) -> None:
    """Call a parallel kernel with the tensors' memory and the number of threads that torch has."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # they share OpenMP, which numba starts on every core
        torch.set_num_threads(threads)
    work(*map(array_of, tensors), threads)


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(FLOAT, lanes.count))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`array.flat[start : start + count]`, unchecked, from float32, bf16 or int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        n = count.literal_value
        x = builder.load(_address(context, builder, signature, values, n), align=1)
        if array.dtype == types.uint16:
            x = builder.shl(builder.zext(x, ir.VectorType(INT, n)), _constant(INT, n, 16))
            return builder.bitcast(x, ir.VectorType(FLOAT, n))
        return builder.sitofp(x, ir.VectorType(FLOAT, n)) if array.dtype == types.int32 else x

    return Lanes(count.literal_value)(array, types.intp, count), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`, to float32, or rounding to bf16 or int8."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        n, x = lanes.count, values[2]
        address = _address(context, builder, signature, values, n)
        if array.dtype == types.uint16:
            x = builder.add(builder.bitcast(x, ir.VectorType(INT, n)), _constant(INT, n, 0x8000))
            x = builder.trunc(builder.lshr(x, _constant(INT, n, 16)), address.type.pointee)
        elif array.dtype == types.int8:
            x = builder.fptosi(_call(builder, "rint", x.type, x), address.type.pointee)
        builder.store(x, address, align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def full(typing: Any, count: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(builder, values[1], count.literal_value)

    return Lanes(count.literal_value)(count, types.float32), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", FLOAT, FLOAT(-0.0), *values)

    return types.float32(lanes), emit


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", FLOAT, *values)

    return types.float32(lanes), emit


@intrinsic
def _two_to_the_nearest_whole(typing: Any, lanes: Any) -> Any:
    """2 ** rint(x) and x - rint(x). The first is built by writing a float's exponent."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        n, (x,) = lanes.count, values
        whole = _call(builder, "rint", x.type, x)
        bits = builder.add(builder.fptosi(whole, ir.VectorType(INT, n)), _constant(INT, n, 127))
        power = builder.bitcast(builder.shl(bits, _constant(INT, n, 23)), x.type)
        return context.make_tuple(builder, signature.return_type, [power, builder.fsub(x, whole)])

    return types.UniTuple(lanes, 2)(lanes), emit


def _lanewise(instruction: Callable[..., Any], symbol: Any = None) -> Any:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            a, b = values
            return instruction(
                builder, a, b if left == right else _broadcast(builder, b, left.count)
            )

        return left(left, left if left == right else types.float32), emit

    if symbol:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) else None)
    return apply


_lanewise(lambda builder, a, b: builder.fadd(a, b, flags=FAST), operator.add)
_lanewise(lambda builder, a, b: builder.fsub(a, b, flags=FAST), operator.sub)
_lanewise(lambda builder, a, b: builder.fmul(a, b, flags=FAST), operator.mul)
maximum = _lanewise(lambda builder, a, b: _call(builder, "maxnum", a.type, a, b))


@numba.njit(forceinline=True)
def exp(x: Any) -> Any:
    """e ** x for x ≤ 0, within four parts in a million, and never less than e ** -60."""
    power, rest = _two_to_the_nearest_whole(maximum(x, -60) * 1.442695041)
    r = rest * 0.6931471806
    return power * (((((r * (1 / 120) + 1 / 24) * r + 1 / 6) * r + 1 / 2) * r + 1) * r + 1)


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    array = signature.args[0]
    assert array.layout == "C"
    first = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    vector = ir.VectorType(context.get_data_type(array.dtype), count)
    return builder.bitcast(first, vector.as_pointer())


def _constant(element: Any, count: int, value: int) -> Any:
    return ir.VectorType(element, count)([value] * count)


def _broadcast(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(FLOAT, count)(ir.Undefined), value, INT(0))
    return builder.shuffle_vector(first, first, _constant(INT, count, 0))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{values[-1].type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, fastmath=FAST)
