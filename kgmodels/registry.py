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
    "conve": "kgmodels.models.baselines.conve:Conve",
    "convkb": "kgmodels.models.baselines.convkb:Convkb",
    "distmult": "kgmodels.models.baselines.distmult:Distmult",
    "dkrl": "kgmodels.models.dkrl:Dkrl",
    "extractor": "kgmodels.models.extractor.model:Extractor",
    "frequency": "kgmodels.models.frequency:Frequency",
    "fusion": "kgmodels.models.fusion.model:Fusion",
    "kbgat": "kgmodels.models.baselines.kbgat:Kbgat",
    "kepler": "kgmodels.models.kepler:Kepler",
    "kgbert": "kgmodels.models.kgbert.triple:Kgbert",
    "kgbert-relation": "kgmodels.models.kgbert.relation:KgbertRelation",
    "mlm": "kgmodels.models.mlm:Mlm",
    "rgcn": "kgmodels.models.baselines.rgcn:Rgcn",
    "transd": "kgmodels.models.baselines.transd:Transd",
    "transe": "kgmodels.models.transe:Transe",
    "transh": "kgmodels.models.baselines.transh:Transh",
    "transr": "kgmodels.models.baselines.transr:Transr",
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
