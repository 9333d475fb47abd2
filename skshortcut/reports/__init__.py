"""Every sentence, template and page, made from a summary.

A *summary* is a result as its JSON has it. Some keys of a model's audit need a gloss:

- ``findings`` has a row for each cue. The ``kind`` of a region's row is ``"masked"``.
- ``harm`` is the table of AUCs. It has a row for each attribute, harmful or not.
- ``decision["rests"]`` lists the losses of AUC that flag the model, and ``decision["worse"]`` the
  gaps between groups that do.
- ``decision["unsettled"]`` lists what is neither shown nor ruled out. A row's ``question`` is
  ``"read"`` (does the score follow the cue?), ``"rests"`` (does the AUC rest on it?), ``"served"``
  (is a group served worse?) or ``"threshold"`` (the same, where no threshold was given).
"""
