"""Sizes past which a file is refused before it is read. The manual's page on data lists them."""

LIMITS = {
    "values in an image": 2**29,
    "rows in a table": 5 * 10**6,
    "characters in a table": 10**9,
    "bytes of arrays or weights": 64 * 10**9,
    "bytes of saved features": 4 * 10**12,
}


def check_limit(subject: object, count: int, what: str, remedy: str) -> None:
    """Refuse more than the limit of ``what``."""
    if count > LIMITS[what]:
        raise ValueError(f"{subject} is past the limit of {LIMITS[what]:,} {what}. {remedy}")
