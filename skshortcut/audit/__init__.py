"""The audits of a model and of a dataset, and the comparison of two models.

To see how an answer is reached, read in this order:

- ``_pipeline``: the steps of an audit, which are record, check, decide and describe;
- ``_checks``: a module for each thing that is measured, which gives verdicts and answers;
- ``_decision``: the one rule from those to the decision;
- ``_budget``: how the probability of a false flag is shared among the checks.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
