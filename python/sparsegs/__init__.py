"""Genomic prediction with L1-sparse neural networks.

Public names are listed in ``__init__.pyi`` and imported on first use, so that the command line
starts without NumPy or scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.2.0"
