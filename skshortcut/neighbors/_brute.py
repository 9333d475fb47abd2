"""Every distance in plain torch, on any device."""

import numpy as np
import torch

from skshortcut.neighbors._request import Request, on_unit_sphere, row_blocks


def brute_search(
    reference: np.ndarray, order: np.ndarray, metric: str, request: Request, device: torch.device
) -> np.ndarray:
    """Return the neighbours by ``torch.cdist``."""
    dtype = torch.float32 if device.type == "mps" else torch.float64  # Apple's has no float64

    def tensor(rows: np.ndarray, *, is_reference: bool) -> torch.Tensor:
        if metric == "cosine":
            rows = on_unit_sphere(rows, is_reference=is_reference)
        return torch.tensor(np.asarray(rows, dtype=np.float32), device=device).to(dtype)

    def distances_from(queries: torch.Tensor, block: slice) -> torch.Tensor:
        rows = tensor(reference[order[block]], is_reference=True)
        power = 1 if metric == "manhattan" else 2
        return torch.cdist(queries, rows, p=power, compute_mode="donot_use_mm_for_euclid_dist")

    neighbors = np.empty((len(request.rows), request.k), dtype=np.intp)
    blocks = list(row_blocks(len(reference), reference.shape[1]))
    for part in row_blocks(len(request.rows), max(reference.shape)):
        queries = tensor(request.values(part), is_reference=False)
        distances = torch.cat([distances_from(queries, block) for block in blocks], dim=1)
        allowed = torch.from_numpy(request.allowed(part, len(reference))[:, order]).to(device)
        nearest = distances.masked_fill(~allowed, torch.inf).argsort(dim=1, stable=True)
        neighbors[part] = order[nearest[:, : request.k].cpu().numpy()]
    return neighbors
