"""The size limits above which a file is refused."""

# Each key says what is counted, and is quoted in the error message.
LIMITS = {
    "values in an image": 2**29,
    "rows in a table": 5 * 10**6,
    "characters in a table": 10**9,
    "bytes of arrays or weights": 64 * 10**9,
    "bytes of saved features": 4 * 10**12,
}


def check_limit(subject: object, count: int, what: str, remedy: str) -> None:
    """Raise an error about ``subject`` if ``count`` is above ``LIMITS[what]``."""
    limit = LIMITS[what]
    if count > limit:
        raise ValueError(f"{subject} is past the limit of {limit:,} {what}. {remedy}")
