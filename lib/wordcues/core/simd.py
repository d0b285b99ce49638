"""SIMD vectors of floats, which numba kernels use like scalars.

numba vectorizes a loop well only when its length is known at compile time, and keeps no array in
registers. Here a vector's width is a constant, and LLVM maps each operation to the processor's
instructions: 16 single-precision lanes are one AVX-512 instruction, two AVX2 or four NEON.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from wordcues.core.hashing import hash_loaded_code

VECTOR_WIDTH = 16  # single-precision lanes in a cache line
_HAS_AVX512 = not config.CPU_NAME and "+avx512f" in codegen.get_host_cpu_features()
#: Single-precision lanes in a register. It sets block sizes, and never the order of a summation.
REGISTER_WIDTH = 16 if _HAS_AVX512 else 8
_FUSE = ("contract",)  # lets a multiplication and an addition become one instruction
_LOG2_E, _LN_2 = math.log2(math.e), math.log(2)
#: Adding this rounds a float32 to an integer k, and leaves k + 127 in its lowest bits.
_ROUNDING_BIAS = 1.5 * 2**23 + 127
_njit = partial(njit, error_model="numpy", fastmath=set(_FUSE), _nrt=False)
#: Decorates a function that only kernels call. LLVM inlines it, which compiles faster than numba.
compile_inline = _njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class _VectorType(types.Type):
    """An array of LLVM vectors of one cache line each. LLVM is slow with one of, say, 48 lanes."""

    def __init__(self, dtype: Any, width: int) -> None:
        element_type = ir.DoubleType() if dtype == types.float64 else ir.FloatType()
        self.dtype = dtype
        self.line_type = ir.VectorType(element_type, math.gcd(width, VECTOR_WIDTH))
        self.line_count = width // self.line_type.count
        super().__init__(name=f"Vector({dtype}, {width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.line_type, vector.line_count))


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function`, which must allocate nothing, and cache the machine code on disk."""
    # numba's cache watches only the function's own file, so name the entry after its imports too.
    digest = hash_loaded_code(Path(function.__code__.co_filename))
    function.__qualname__ += f"_{digest}"
    return _njit(cache=digest is not None, nogil=True)(function)


def compile_column_loop(create_block: Callable[[int], Any], width: int, min_width: int) -> Any:
    """Return an inlined function ``(operands, start, stop)`` that covers a range of columns.

    Args:
        create_block: Given a width, returns a function ``(operands, column)`` that processes that
            many columns. The width is then a constant, so its vectors stay in registers.
        width: Columns in the widest block. Any remainder goes to one narrower block.
        min_width: Columns in the narrowest block. It must divide `width` and ``stop - start``.
    """
    process_block = compile_inline(create_block(width))
    process_rest = None
    if width > min_width:
        process_rest = compile_column_loop(create_block, width - min_width, min_width)

    def process_columns(operands: Any, start: int, stop: int) -> None:
        # Only the last block may end inside a cache line.
        while start + width == stop or (start + width < stop and width % VECTOR_WIDTH == 0):
            process_block(operands, start)
            start += width
        if process_rest is not None and start < stop:
            process_rest(operands, start, stop)

    return compile_inline(process_columns)


@njit(inline="always")
def compute_sigmoid(values: Any) -> Any:
    """Return 1 / (1 + exp(-values)) to within 1e-6, for a single-precision vector `values`.

    It splits the exponential into 2**k times exp(x), with x small enough for a Taylor series.
    """
    values = min(max(values, -20.0), 20.0)
    biased_k = values * -_LOG2_E + _ROUNDING_BIAS
    x = (biased_k - _ROUNDING_BIAS) * -_LN_2 - values
    square = x * x
    series = (1 + x) + square * ((1 / 2 + x * (1 / 6)) + square * (1 / 24 + x * (1 / 120)))
    return 1 / (1 + series * _shift_into_exponent(biased_k))


def allocate_aligned(*shape: int, width: int = VECTOR_WIDTH) -> np.ndarray:
    """Return float32 zeros that start on a cache line, with the last axis padded to `width`."""
    shape = (*shape[:-1], math.ceil(shape[-1] / width) * width)
    buffer = np.zeros(math.prod(shape) + VECTOR_WIDTH, np.float32)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + math.prod(shape)].reshape(shape)


def _get_lines(vector: _VectorType, context: Any, builder: Any, value: Any, type_: Any) -> list:
    """Return the LLVM vectors of `value`; a scalar is repeated in every lane of `vector`."""
    if isinstance(type_, _VectorType):
        return cgutils.unpack_tuple(builder, value)
    scalar = context.cast(builder, value, type_, vector.dtype)
    line = builder.insert_element(vector.line_type(None), scalar, ir.IntType(32)(0))
    return [_shuffle_lanes(builder, line, line, [0] * vector.line_type.count)] * vector.line_count


def _shuffle_lanes(builder: Any, first: Any, second: Any, indices: Sequence[int]) -> Any:
    """Return the lanes at `indices` of the concatenation of two LLVM vectors."""
    mask = ir.VectorType(ir.IntType(32), len(indices))(list(indices))
    return builder.shuffle_vector(first, second, mask)


def _get_pointers(vector: Any, context: Any, builder: Any, signature: Any, args: Any) -> list:
    """Return the address of each line of `vector`, in a call ``(array, start, ...)``."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    start = cgutils.gep(builder, array.data, args[1])
    pointer = builder.bitcast(start, vector.line_type.as_pointer())
    return [cgutils.gep(builder, pointer, index) for index in range(vector.line_count)]


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointers = _get_pointers(signature.return_type, context, builder, signature, args)
    return cgutils.pack_array(builder, [builder.load(pointer, align=4) for pointer in pointers])


@intrinsic
def load_vector(_: Any, array: Any, start: Any) -> Any:
    """Return 16 elements of the contiguous `array` from flat index `start`, unchecked."""
    return _VectorType(array.dtype, VECTOR_WIDTH)(array, types.intp), _emit_load


@intrinsic(prefer_literal=True)
def load_block(_: Any, array: Any, start: Any, width: Any) -> Any:
    """Return `width` elements, like `load_vector`. `width` must be a constant."""
    return _VectorType(array.dtype, width.literal_value)(array, types.intp, width), _emit_load


@intrinsic
def store_vector(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write `vector`, of any width, to `array` from flat index `start`, unchecked."""

    def emit_store(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for index, pointer in enumerate(_get_pointers(vector, context, builder, signature, args)):
            builder.store(builder.extract_value(args[2], index), pointer, align=4)

    return types.void(array, types.intp, vector), emit_store


@intrinsic(prefer_literal=True)
def broadcast_scalar(_: Any, scalar: Any, width: Any) -> Any:
    """Return the single-precision vector with `scalar` in each of `width` lanes."""
    vector = _VectorType(types.float32, width.literal_value)

    def emit_broadcast(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lines = _get_lines(vector, context, builder, args[0], types.float32)
        return cgutils.pack_array(builder, lines)

    return vector(types.float32, width), emit_broadcast


@intrinsic
def sum_four_vectors(_: Any, vectors: Any) -> Any:
    """Return 4 lanes with the sum of each of a tuple of 4 `vectors`, each of whole cache lines."""

    def emit_sums(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def add_shuffled(first: Any, second: Any, indices: Sequence[int], offset: int) -> Any:
            left = _shuffle_lanes(builder, first, second, indices)
            right = _shuffle_lanes(builder, first, second, [index + offset for index in indices])
            return builder.fadd(left, right)

        add, unpack = partial(builder.fadd, flags=_FUSE), partial(cgutils.unpack_tuple, builder)
        lines = [reduce(add, unpack(vector)) for vector in unpack(args[0])]
        a, b, c, d = (add_shuffled(line, line, range(8), 8) for line in lines)
        interleaved = [0, 8, 1, 9, 4, 12, 5, 13]  # one unpack instruction on x86
        even, odd = add_shuffled(a, c, interleaved, 2), add_shuffled(b, d, interleaved, 2)
        halves = add_shuffled(even, odd, interleaved, 2)
        return cgutils.pack_array(builder, [add_shuffled(halves, halves, range(4), 4)])

    return _VectorType(types.float32, 4)(vectors), emit_sums


@intrinsic
def _shift_into_exponent(_: Any, vector: Any) -> Any:
    """Return 2**k for each lane of `vector` that holds ``k + _ROUNDING_BIAS``."""

    def emit_shift(context: Any, builder: Any, _: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(32), vector.line_type.count)
        lines = cgutils.unpack_tuple(builder, args[0])
        bits = (builder.shl(builder.bitcast(line, integers), integers(23)) for line in lines)
        return cgutils.pack_array(builder, [builder.bitcast(b, vector.line_type) for b in bits])

    return vector(vector), emit_shift


def _overload_operator(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Make the binary `function` accept vectors and scalars. `emit` builds it for one line."""

    @type_callable(function)
    def infer_type(_: Any) -> Any:
        return lambda a, b: next((arg for arg in (a, b) if isinstance(arg, _VectorType)), None)

    @lower_builtin(function, _VectorType, types.Any)
    @lower_builtin(function, types.Number, _VectorType)
    def emit_operation(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        get_lines = partial(_get_lines, signature.return_type, context, builder)
        left, right = map(get_lines, args, signature.args)
        return cgutils.pack_array(builder, list(map(partial(emit, builder), left, right)))


_overload_operator(operator.add, lambda llvm, a, b: llvm.fadd(a, b, flags=_FUSE))
_overload_operator(operator.sub, lambda llvm, a, b: llvm.fsub(a, b, flags=_FUSE))
_overload_operator(operator.mul, lambda llvm, a, b: llvm.fmul(a, b, flags=_FUSE))
_overload_operator(operator.truediv, lambda llvm, a, b: llvm.fdiv(a, b))
_overload_operator(
    operator.lt, lambda llvm, a, b: llvm.uitofp(llvm.fcmp_ordered("<", a, b), a.type)
)
_overload_operator(min, lambda llvm, a, b: llvm.select(llvm.fcmp_ordered("<", a, b), a, b))
_overload_operator(max, lambda llvm, a, b: llvm.select(llvm.fcmp_ordered(">", a, b), a, b))
