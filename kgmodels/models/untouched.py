"""The pretrained encoder baseline, which is only probed."""

from dataclasses import dataclass
from typing import Any

from kgmodels.base.model import EncoderKind, Model
from kgmodels.base.settings import TextSettings, setting


@dataclass(frozen=True, kw_only=True)
class UntouchedSettings:
    """The encoder to probe, and its input length."""

    encoder: str = TextSettings.encoder
    max_length: int = setting(512, ge=8)


class Untouched(Model):
    """A pretrained encoder as it was downloaded."""

    Settings = UntouchedSettings
    tasks = ()
    is_trained = False

    @classmethod
    def encoder_kind(cls, settings: Any) -> EncoderKind:
        return "encoder"
