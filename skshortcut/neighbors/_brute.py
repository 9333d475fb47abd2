"""Every distance in plain torch, on any device."""

import numpy as np
import torch

from skshortcut.neighbors._request import Request, on_unit_sphere, row_blocks

_MOST_DIFFERENCES = 2**26  # 270 MB; Apple's cdist holds one for each query, reference and feature


def brute_search(
    reference: np.ndarray, order: np.ndarray, metric: str, request: Request, device: torch.device
) -> torch.Tensor:
    """Return the neighbours by ``torch.cdist``, and leave them on the device."""
    dtype = torch.float32 if device.type == "mps" else torch.float64  # Apple's has no float64
    power = 1 if metric == "manhattan" else 2

    def tensor(rows: np.ndarray, *, is_reference: bool) -> torch.Tensor:
        if metric == "cosine":
            rows = on_unit_sphere(rows, is_reference=is_reference)
        return torch.tensor(np.asarray(rows, dtype=np.float32), device=device)

    def read(block: slice) -> torch.Tensor:
        return tensor(reference[order[block]], is_reference=True)

    blocks = list(row_blocks(len(reference), reference.shape[1]))
    # A GPU is sent the reference once; the processor reads it where it lies, which may be a disk.
    sent = [] if device.type == "cpu" else list(map(read, blocks))
    ranked = torch.from_numpy(order).to(device)
    neighbors = ranked.new_empty((len(request.rows), request.k))
    for part in row_blocks(len(request.rows), max(reference.shape)):
        queries = tensor(request.values(part), is_reference=False).to(dtype)
        pieces = [_distances(queries, rows.to(dtype), power) for rows in sent or map(read, blocks)]
        barred = torch.from_numpy(~request.allowed(part, len(reference))[:, order]).to(device)
        nearest = torch.cat(pieces, dim=1).masked_fill(barred, torch.inf).argsort(stable=True)
        neighbors[part] = ranked[nearest[:, : request.k]]
    return neighbors


def _distances(queries: torch.Tensor, rows: torch.Tensor, power: int) -> torch.Tensor:
    parts = queries.split(max(1, _MOST_DIFFERENCES // rows.numel()))
    return torch.cat([torch.cdist(p, rows, power, "donot_use_mm_for_euclid_dist") for p in parts])
