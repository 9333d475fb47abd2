"""Sums of absolute differences between rows of bytes, on the processor's vector instructions.

The instruction is chosen while numba compiles, from the target that it compiles for, and numba
keys its disk cache by that target.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skshortcut._utils.storage import MaxMemory, allocate_matrix
from skshortcut.neighbors._compiling import kernel

TILE = 4  # a tile is TILE queries by TILE reference rows, summed in registers
ALIGNMENT = 64
_STRIP = 4096  # bytes of a row per pass: a tile's queries stay in the first-level cache
_PANEL = 64  # reference rows per pass: they stay in the second-level cache

# Feature, LLVM intrinsic, bytes per instruction, and the queries whose sums fit in registers.
_X86 = (
    ("+avx512bw", "llvm.x86.avx512.psad.bw.512", 64, 4),
    ("+avx2", "llvm.x86.avx2.psad.bw", 32, 2),
    ("+sse2", "llvm.x86.sse2.psad.bw", 16, 2),
)
_PORTABLE = ("", "", 16, 2)
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def _declare(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    return cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, arguments), name)


def _difference(builder: Any, instruction: str, sums: Any, a: Any, b: Any) -> Any:
    """Emit lanes that add up to ``sum(|a - b|)``."""
    if instruction:
        return builder.call(_declare(builder, instruction, sums, a.type, b.type), [a, b])
    greater = builder.icmp_unsigned(">", a, b)
    gap = builder.sub(builder.select(greater, a, b), builder.select(greater, b, a))
    return builder.zext(gap, sums)


def _tile_code(
    typing_context: Any, queries: Any, rows: Any, stride: Any, length: Any, out: Any, pitch: Any
) -> Any:
    """``out[i, j] += sum(|queries[i, :length] - rows[j, :length]|)`` for a tile, by address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        queries, rows, stride, length, out, pitch = arguments
        features = context.codegen().magic_tuple()[2].split(",")
        _, instruction, width, height = next((x for x in _X86 if x[0] in features), _PORTABLE)
        vector = ir.VectorType(_I8, width)
        sums = ir.VectorType(_I64, width // 8) if instruction else ir.VectorType(_I32, width)
        reduction = f"llvm.vector.reduce.add.v{sums.count}i{sums.element.width}"
        reduce = _declare(builder, reduction, sums.element, sums)

        def pointer(base: Any, step: Any, row: int, offset: Any, kind: Any) -> Any:
            address = builder.add(builder.add(base, builder.mul(step, _I64(row))), offset)
            return builder.inttoptr(address, kind.as_pointer())

        def load(base: Any, row: int, offset: Any) -> Any:
            return builder.load(pointer(base, stride, row, offset, vector), align=1, typ=vector)

        for top in range(0, TILE, height):
            band = range(top, top + height)
            totals = {
                (i, j): cgutils.alloca_once_value(builder, sums(None))
                for i in band
                for j in range(TILE)
            }
            with cgutils.for_range_slice(builder, _I64(0), length, _I64(width)) as (offset, _):
                left = {i: load(queries, i, offset) for i in band}
                for j in range(TILE):
                    right = load(rows, j, offset)
                    for i in band:
                        gap = _difference(builder, instruction, sums, left[i], right)
                        builder.store(builder.add(builder.load(totals[i, j]), gap), totals[i, j])
            for (i, j), total in totals.items():
                cell = pointer(out, pitch, i, _I64(8 * j), ir.DoubleType())
                value = builder.sitofp(builder.call(reduce, [builder.load(total)]), ir.DoubleType())
                builder.store(builder.fadd(builder.load(cell, typ=ir.DoubleType()), value), cell)
        return context.get_dummy_value()

    return types.void(*[types.int64] * 6), emit


_add_tile: Any = intrinsic(_tile_code)


@kernel()
def _scan(queries: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    stride, pitch = rows.strides[0], out.strides[0]
    width = rows.shape[1]
    for panel in range(0, len(rows), _PANEL):
        for strip in range(0, width, _STRIP):
            length = min(_STRIP, width - strip)
            for i in range(0, len(queries), TILE):
                for j in range(panel, min(panel + _PANEL, len(rows)), TILE):
                    _add_tile(
                        np.int64(queries.ctypes.data) + i * stride + strip,
                        np.int64(rows.ctypes.data) + j * stride + strip,
                        stride,
                        length,
                        np.int64(out.ctypes.data) + i * pitch + j * 8,
                        pitch,
                    )


def empty_codes(n_rows: int, width: int, max_memory: MaxMemory = np.inf) -> np.ndarray:
    """Allocate zero bytes, aligned, and padded to whole tiles and whole vectors."""
    shape = (-(-n_rows // TILE) * TILE, -(-width // ALIGNMENT) * ALIGNMENT)
    memory = allocate_matrix((shape[0] + 1, shape[1]), np.uint8, max_memory).ravel()
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + shape[0] * shape[1]].reshape(shape)


def byte_distances(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``out[i, j] = sum(|queries[i] - rows[j]|)`` for two arrays from :func:`empty_codes`."""
    out = np.zeros((len(queries), len(rows)))
    _scan(queries, rows, out)
    return out
