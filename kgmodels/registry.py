"""The built-in models, by the names that recipes and model folders use."""

import pkgutil
from typing import TYPE_CHECKING

from kgmodels.errors import BadInput, nearest

if TYPE_CHECKING:
    from kgmodels.base.model import Model

# Model folders store these names, so none may change.
MODELS = {
    "bagat": "kgmodels.models.bagat.model:Bagat",
    "colake": "kgmodels.models.colake:Colake",
    "complex": "kgmodels.models.complex:Complex",
    "conmask": "kgmodels.models.conmask.model:Conmask",
    "dkrl": "kgmodels.models.dkrl:Dkrl",
    "extractor": "kgmodels.models.extractor.model:Extractor",
    "frequency": "kgmodels.models.frequency:Frequency",
    "fusion": "kgmodels.models.fusion.model:Fusion",
    "kepler": "kgmodels.models.kepler:Kepler",
    "kgbert": "kgmodels.models.kgbert.triple:Kgbert",
    "kgbert-relation": "kgmodels.models.kgbert.relation:KgbertRelation",
    "mlm": "kgmodels.models.mlm:Mlm",
    "transe": "kgmodels.models.transe:Transe",
    "untouched": "kgmodels.models.untouched:Untouched",
    "wklm": "kgmodels.models.wklm:Wklm",
}


def model_names() -> list[str]:
    """Return the names of the built-in models."""
    return list(MODELS)


def model_class(name: str) -> "type[Model]":
    """Import and return the class of the model with this name."""
    if name not in MODELS:
        raise BadInput(f"There is no model '{name}'. {nearest(name, MODELS)}")
    return pkgutil.resolve_name(MODELS[name])
