"""The methods' names, which the command line lists without torch."""

METHODS = ("erase", "last_layer", "fine_tune", "distill", "edit")  # the cheapest first
UNCHANGED = "unchanged"
