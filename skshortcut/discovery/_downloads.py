"""The pretrained models that are fetched by default."""

DEFAULT_ENCODER = "facebook/dinov2-small"
IMAGE_TEXT_MODEL = "google/siglip-base-patch16-224"
