"""Names and thresholds that other packages need without importing torch."""

ASPECTS = ("colour", "texture", "layout", "patch")

# Two values are compared within a class only if each has this many images of it.
MIN_CELL_SIZE = 3

# The images show a value if a probe for it reaches this AUC.
MIN_VISIBLE_AUC = 0.8

# An edit has copied a value's appearance if it closes this share of the probe's gap.
MIN_CAPTURED_SHARE = 0.6
