"""Find lymph-node metastases in H&E whole-slide images, and stage patients."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lymphstage.api.model import Model as Model
    from lymphstage.api.prediction import Prediction as Prediction
    from lymphstage.api.results import open_results as open_results
    from lymphstage.api.score import score as score
    from lymphstage.api.score import score_submission as score_submission
    from lymphstage.api.torch_model import TorchModel as TorchModel
    from lymphstage.errors import InputError as InputError
    from lymphstage.importing.folder import import_model as import_model
    from lymphstage.inference.maps import LikelihoodMap as LikelihoodMap

__version__ = "0.1.0"

_MODULES = {
    "Model": "api.model",
    "TorchModel": "api.torch_model",
    "Prediction": "api.prediction",
    "open_results": "api.results",
    "import_model": "importing.folder",
    "score": "api.score",
    "score_submission": "api.score",
    "InputError": "errors",
    "LikelihoodMap": "inference.maps",
}
__all__ = sorted(_MODULES)


def __dir__() -> list[str]:
    """Offer the API for completion, and not the packages that happen to have been imported."""
    return [*__all__, *(name for name in globals() if name.startswith("__"))]


def __getattr__(name: str) -> Any:
    """Import the API on first use, since commands and jobs that need no network must not wait for PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
