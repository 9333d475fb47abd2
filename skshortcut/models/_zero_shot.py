"""An image-text model as a classifier of its prompts."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from skshortcut.exceptions import InputError


class ZeroShot(nn.Module):
    """The image encoder of CLIP, SigLIP or the like, followed by a linear layer.

    Each row of that layer is the embedding of a prompt, so each logit is the scaled cosine
    similarity of the image and the prompt. ``prompts`` is a list, or a dict by class label.
    """

    def __init__(
        self, model: Any, processor: Any, prompts: Sequence[str] | Mapping[Any, str]
    ) -> None:
        super().__init__()
        if isinstance(prompts, Mapping):
            texts = list(prompts.values())
            labels = [str(label) for label in prompts]
        else:
            texts = list(prompts)
            labels = []
        if isinstance(prompts, str) or len(texts) < 2:
            raise InputError("prompts needs a sentence for each of two or more classes.", "prompts")
        if not hasattr(model, "get_text_features"):
            raise InputError(
                f"{type(model).__name__} reads no text, so it takes no prompts.", "prompts"
            )

        self.encoder = model.vision_model
        self.projection = getattr(model, "visual_projection", nn.Identity())  # SigLIP has none

        embeddings = _embed_prompts(model, processor, texts)
        n_prompts, n_features = embeddings.shape
        self.head = nn.Linear(n_features, n_prompts)
        self.head.weight.data = embeddings
        self.head.bias.data = embeddings.new_zeros(n_prompts)

        # The outputs are named as those of a transformers classifier are.
        self.config = SimpleNamespace(id2label=dict(enumerate(labels)))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return logits of shape (n_images, n_prompts)."""
        features = self.encoder(images).pooler_output
        embeddings = F.normalize(self.projection(features))
        return self.head(embeddings)


@torch.no_grad()
def _embed_prompts(model: Any, processor: Any, texts: list[str]) -> torch.Tensor:
    """Return unit vectors times the model's logit scale, of shape (n_prompts, n_features)."""
    tokens = processor(text=texts, padding="max_length", truncation=True, return_tensors="pt")
    output = model.get_text_features(**tokens)
    embeddings = getattr(output, "pooler_output", output)  # transformers 4 returns a tensor
    return F.normalize(embeddings) * model.logit_scale.exp()
