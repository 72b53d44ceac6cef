"""Streaming anomaly detection for the traffic on all links of a network."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linklens.detect.detector import Detector
    from linklens.detect.model import Model
    from linklens.detect.numerics.sketch import DensitySketch
    from linklens.detect.settings import DetectorSettings
    from linklens.detect.verdicts import Verdict, Verdicts
    from linklens.diagnose.routing import Routing

__all__ = ["DensitySketch", "Detector", "DetectorSettings", "Model", "Routing", "Verdict", "Verdicts"]

_MODULES = {
    "DensitySketch": "detect.numerics.sketch",
    "Detector": "detect.detector",
    "DetectorSettings": "detect.settings",
    "Model": "detect.model",
    "Routing": "diagnose.routing",
    "Verdict": "detect.verdicts",
    "Verdicts": "detect.verdicts",
}


def __getattr__(name: str) -> object:
    # Importing numpy and numba only on first use keeps the command line quick.
    if name not in _MODULES:
        raise AttributeError(f"module 'linklens' has no attribute {name!r}")
    return getattr(import_module(f"linklens.{_MODULES[name]}"), name)
