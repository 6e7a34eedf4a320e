"""Decision analysis, learned trees as readable rules, and audits for leakage."""

import lazy_loader

from dtanalysis.core import forks as _forks

# The public names are listed in __init__.pyi. Each loads on first use, because scikit-learn,
# numba and matplotlib take about a second each to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.2.1"

_forks.watch_forks()
