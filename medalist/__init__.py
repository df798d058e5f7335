"""From a competition's files to a strong, honestly validated submission."""

import sys

import lazy_loader

from medalist.system import obstacle

if _obstacle := obstacle():
    sys.exit(_obstacle)

if "ipykernel" in sys.modules:
    from medalist.notebook import follow_cells

    follow_cells()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
