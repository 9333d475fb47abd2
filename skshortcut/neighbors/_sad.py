"""Sums of absolute differences (SAD) between rows of bytes, by the CPU's vector instructions.

The instruction is chosen while numba compiles, from the target that it compiles for, and numba
keys its disk cache by that target.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skshortcut._utils.storage import MaxMemory, allocate_matrix
from skshortcut.neighbors._compiling import kernel

# A tile is this many queries by this many reference rows. Its sums are held in registers.
TILE = 4

# The bytes in the widest vector. Rows are aligned and padded to a multiple of it.
ALIGNMENT = 64

# The bytes of a row in one pass: few enough that a tile's queries stay in the L1 cache.
_BYTES_PER_PASS = 4096

# The reference rows in one pass: few enough that they stay in the L2 cache.
_ROWS_PER_PASS = 64

_FLOAT64_BYTES = 8

_INT8 = ir.IntType(8)
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_FLOAT64 = ir.DoubleType()


class _InstructionSet(NamedTuple):
    """How one kind of CPU computes a tile."""

    intrinsic: str | None  # LLVM's name for its SAD instruction, if it has one
    vector_bytes: int
    queries_per_loop: int  # as many as have room for their sums in the registers


# By the CPU feature that each needs, the fastest first.
_X86_INSTRUCTION_SETS = {
    "+avx512bw": _InstructionSet("llvm.x86.avx512.psad.bw.512", 64, 4),
    "+avx2": _InstructionSet("llvm.x86.avx2.psad.bw", 32, 2),
    "+sse2": _InstructionSet("llvm.x86.sse2.psad.bw", 16, 2),
}
_PORTABLE_INSTRUCTION_SET = _InstructionSet(None, 16, 2)


def _choose_instruction_set(context: Any) -> _InstructionSet:
    """Return the fastest instruction set of the CPU that numba is compiling for."""
    _, _, feature_list = context.codegen().magic_tuple()
    features = feature_list.split(",")
    for feature, instruction_set in _X86_INSTRUCTION_SETS.items():
        if feature in features:
            return instruction_set
    return _PORTABLE_INSTRUCTION_SET


def _declare(builder: Any, name: str, return_type: Any, *argument_types: Any) -> Any:
    """Declare an LLVM intrinsic, so that it can be called."""
    function_type = ir.FunctionType(return_type, argument_types)
    return cgutils.get_or_insert_function(builder.module, function_type, name)


def _emit_sad(builder: Any, intrinsic_name: str | None, sums_type: Any, a: Any, b: Any) -> Any:
    """Emit code for a vector of ``sums_type``, whose elements add up to ``sum(|a - b|)``."""
    if intrinsic_name is not None:
        sad = _declare(builder, intrinsic_name, sums_type, a.type, b.type)
        return builder.call(sad, [a, b])
    a_is_larger = builder.icmp_unsigned(">", a, b)
    larger = builder.select(a_is_larger, a, b)
    smaller = builder.select(a_is_larger, b, a)
    return builder.zext(builder.sub(larger, smaller), sums_type)


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the LLVM code of ``_add_tile``. The Python loops here are unrolled in that code."""
    queries, rows, stride, n_bytes, out, out_stride = arguments
    intrinsic_name, vector_bytes, queries_per_loop = _choose_instruction_set(context)
    bytes_type = ir.VectorType(_INT8, vector_bytes)
    if intrinsic_name is None:
        sums_type = ir.VectorType(_INT32, vector_bytes)
    else:
        sums_type = ir.VectorType(_INT64, vector_bytes // 8)  # one sum for every 8 bytes
    reduction_name = f"llvm.vector.reduce.add.v{sums_type.count}i{sums_type.element.width}"
    sum_elements = _declare(builder, reduction_name, sums_type.element, sums_type)

    def pointer(base: Any, row_stride: Any, row: int, offset: Any, pointee_type: Any) -> Any:
        row_address = builder.add(base, builder.mul(row_stride, _INT64(row)))
        address = builder.add(row_address, offset)
        return builder.inttoptr(address, pointee_type.as_pointer())

    def load_bytes(base: Any, row: int, offset: Any) -> Any:
        source = pointer(base, stride, row, offset, bytes_type)
        return builder.load(source, align=1, typ=bytes_type)

    for first_query in range(0, TILE, queries_per_loop):
        query_indices = range(first_query, first_query + queries_per_loop)
        accumulators = {}
        for i in query_indices:
            for j in range(TILE):
                accumulators[i, j] = cgutils.alloca_once_value(builder, sums_type(None))  # zeros

        # The only loop at run time: along the rows, one vector at a time.
        loop = cgutils.for_range_slice(builder, _INT64(0), n_bytes, _INT64(vector_bytes))
        with loop as (offset, _):
            query_vectors = {i: load_bytes(queries, i, offset) for i in query_indices}
            for j in range(TILE):
                row_vector = load_bytes(rows, j, offset)
                for i in query_indices:
                    sad = _emit_sad(
                        builder, intrinsic_name, sums_type, query_vectors[i], row_vector
                    )
                    sums = builder.add(builder.load(accumulators[i, j]), sad)
                    builder.store(sums, accumulators[i, j])

        for (i, j), accumulator in accumulators.items():
            cell = pointer(out, out_stride, i, _INT64(j * _FLOAT64_BYTES), _FLOAT64)
            total = builder.call(sum_elements, [builder.load(accumulator)])
            distance = builder.sitofp(total, _FLOAT64)
            previous = builder.load(cell, typ=_FLOAT64)
            builder.store(builder.fadd(previous, distance), cell)
    return context.get_dummy_value()


def _define_add_tile(
    typing_context: Any,
    queries: Any,
    rows: Any,
    stride: Any,
    n_bytes: Any,
    out: Any,
    out_stride: Any,
) -> Any:
    """Define ``out[i, j] += sum(|queries[i, :n_bytes] - rows[j, :n_bytes]|)`` for one tile.

    All six arguments are integers: the three matrices are addresses, and the strides are the bytes
    from one row to the next.
    """
    argument_types = [types.int64] * 6
    return types.void(*argument_types), _emit_tile


_add_tile: Any = intrinsic(_define_add_tile)


@kernel()
def _scan(queries: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Add all pairwise distances to ``out``, tile by tile, in an order that suits the caches."""
    stride = rows.strides[0]
    out_stride = out.strides[0]
    width = rows.shape[1]
    for first_row in range(0, len(rows), _ROWS_PER_PASS):
        for first_byte in range(0, width, _BYTES_PER_PASS):
            n_bytes = min(_BYTES_PER_PASS, width - first_byte)
            for i in range(0, len(queries), TILE):
                for j in range(first_row, min(first_row + _ROWS_PER_PASS, len(rows)), TILE):
                    _add_tile(
                        np.int64(queries.ctypes.data) + i * stride + first_byte,
                        np.int64(rows.ctypes.data) + j * stride + first_byte,
                        stride,
                        n_bytes,
                        np.int64(out.ctypes.data) + i * out_stride + j * _FLOAT64_BYTES,
                        out_stride,
                    )


def empty_codes(n_rows: int, width: int, max_memory: MaxMemory = np.inf) -> np.ndarray:
    """Allocate a matrix of zero bytes, aligned, and padded to whole tiles and whole vectors."""
    padded_rows = math.ceil(n_rows / TILE) * TILE
    padded_width = math.ceil(width / ALIGNMENT) * ALIGNMENT
    # One spare row leaves room to start at an aligned address.
    memory = allocate_matrix((padded_rows + 1, padded_width), np.uint8, max_memory).ravel()
    start = -memory.ctypes.data % ALIGNMENT
    stop = start + padded_rows * padded_width
    return memory[start:stop].reshape(padded_rows, padded_width)


def byte_distances(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the L1 distances between all rows of two matrices from :func:`empty_codes`."""
    distances = np.zeros((len(queries), len(rows)))
    _scan(queries, rows, distances)
    return distances
