"""An image-text model as a classifier of its prompts."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from skshortcut.exceptions import InputError


class ZeroShot(nn.Module):
    """The image encoder of CLIP, SigLIP or the like, under a linear layer of embedded prompts."""

    def __init__(
        self, model: Any, processor: Any, prompts: Sequence[str] | Mapping[Any, str]
    ) -> None:
        super().__init__()
        texts = list(prompts.values() if isinstance(prompts, Mapping) else prompts)
        if isinstance(prompts, str) or len(texts) < 2:
            raise InputError("prompts needs a sentence for each of two or more classes.", "prompts")
        if not hasattr(model, "get_text_features"):
            raise InputError(
                f"{type(model).__name__} reads no text, so it takes no prompts.", "prompts"
            )
        tokens = processor(text=texts, padding="max_length", truncation=True, return_tensors="pt")
        with torch.no_grad():
            embedded = model.get_text_features(**tokens)
            weight = (
                F.normalize(getattr(embedded, "pooler_output", embedded)) * model.logit_scale.exp()
            )
        self.encoder, self.projection = (
            model.vision_model,
            getattr(model, "visual_projection", nn.Identity()),
        )
        self.head = nn.Linear(*weight.shape[::-1])
        self.head.weight.data, self.head.bias.data = weight, weight.new_zeros(len(weight))
        self.name_or_path = model.name_or_path  # whose processor is its published preprocessing
        names = dict(enumerate(map(str, prompts))) if isinstance(prompts, Mapping) else {}
        self.config = SimpleNamespace(id2label=names)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return a logit for each prompt."""
        return self.head(F.normalize(self.projection(self.encoder(images).pooler_output)))
