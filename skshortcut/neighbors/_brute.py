"""Brute-force search in plain torch, on any device."""

from collections.abc import Iterator

import numpy as np
import torch

from skshortcut.neighbors._request import Request, on_unit_sphere, row_blocks

# On Apple's GPUs, cdist holds a difference for each query, reference row and feature.
# This many take 270 MB.
_MAX_DIFFERENCES = 2**26


def brute_search(
    reference: np.ndarray, order: np.ndarray, metric: str, request: Request, device: torch.device
) -> torch.Tensor:
    """Return the neighbours' indices, of shape ``(n_queries, k)``, as a tensor on the device.

    The reference is read in ``order``, so that a stable sort breaks ties by that order.
    """
    n_reference, n_features = reference.shape
    n_queries = len(request.rows)
    dtype = torch.float32 if device.type == "mps" else torch.float64  # Apple's has no float64
    p = 1 if metric == "manhattan" else 2

    def to_device(rows: np.ndarray, *, is_reference: bool) -> torch.Tensor:
        if metric == "cosine":
            rows = on_unit_sphere(rows, is_reference=is_reference)
        return torch.tensor(np.asarray(rows, dtype=np.float32), device=device)

    def read_reference() -> Iterator[torch.Tensor]:
        for block in row_blocks(n_reference, n_features):
            yield to_device(reference[order[block]], is_reference=True)

    # A GPU is sent the reference once. The CPU reads it anew each time, since it may be on a disk.
    is_on_gpu = device.type != "cpu"
    blocks_on_gpu = list(read_reference()) if is_on_gpu else []

    order_on_device = torch.from_numpy(order).to(device)
    neighbors = order_on_device.new_empty((n_queries, request.k))
    for batch in row_blocks(n_queries, max(n_reference, n_features)):
        queries = to_device(request.values(batch), is_reference=False).to(dtype)
        blocks = blocks_on_gpu if is_on_gpu else read_reference()
        distances = torch.cat([_distances(queries, rows.to(dtype), p) for rows in blocks], dim=1)

        is_excluded = ~request.allowed(batch, n_reference)[:, order]
        distances = distances.masked_fill(torch.from_numpy(is_excluded).to(device), torch.inf)
        nearest_first = distances.argsort(stable=True)
        neighbors[batch] = order_on_device[nearest_first[:, : request.k]]
    return neighbors


def _distances(queries: torch.Tensor, rows: torch.Tensor, p: int) -> torch.Tensor:
    """Return all pairwise Minkowski distances, computed for a few queries at a time."""
    chunk_size = max(1, _MAX_DIFFERENCES // rows.numel())
    distances = [
        torch.cdist(chunk, rows, p, "donot_use_mm_for_euclid_dist")
        for chunk in queries.split(chunk_size)
    ]
    return torch.cat(distances)
