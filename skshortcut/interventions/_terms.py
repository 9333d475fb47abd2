"""What edits are called and judged by, which reports need without torch."""

ASPECTS = ("colour", "texture", "layout", "patch")
FEWEST_IN_A_CELL = 3
VISIBLE, CAPTURED = 0.8, 0.6  # from these, the images show a value, and an edit has copied it
