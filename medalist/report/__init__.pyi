from .exploration import Exploration as Exploration
from .exploration import explore as explore
from .parts import Finding as Finding
from .parts import Step as Step
from .report import Report as Report
