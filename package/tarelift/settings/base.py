"""What all groups of settings share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from tarelift.errors import suggest


class Section(BaseModel):
    """A group of settings that refuses unknown keys by naming the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"`{key}` is not a key here. {suggest(str(key), cls.model_fields)}")
        return given


def _as_fraction(level: float) -> float:
    fraction = level / 100 if level >= 50 else level
    if not 0.5 <= fraction < 1:
        raise ValueError("Give a level of at least a half and below one, such as 0.9 or 90")
    return fraction


Level = Annotated[float, AfterValidator(_as_fraction)]
