"""How far Student Growth Percentiles can be trusted: the package behind the book.

The public names are listed in `__init__.pyi` and load on first use, so that commands start fast.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
