"""The names of the presets and experiments, which the command line lists without torch."""

PRESETS = ("smoke", "small", "paper")
EXPERIMENTS = (
    "boland-table1",
    "boland-table2",
    "murali-table1",
    "murali-table2",
    "murali-difficulty",
    "murali-medical",
    "murali-dynamics",
    "murali-context",
    "calibration",
    "discovery",
    "localizer",
    "regions",
    "repair",
    "requests",
    "sites",
)
