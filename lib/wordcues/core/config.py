"""Validated parameters that record their origin, and scikit-learn's interface to them."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from wordcues.core.storage import write_atomically
from wordcues.errors import InputError, format_unknown_name

MODEL_FORMAT = 1  # of the NPZ files that `save_model` writes


def _declare_field(origin: str, default: object, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"origin": origin}, **limits)


stated = partial(_declare_field, "stated")  # the source gives the value
inferred = partial(_declare_field, "inferred")  # it follows from the source
chosen = partial(_declare_field, "chosen")  # the source leaves it open


class Config(BaseModel):
    """Base of all parameter sets: immutable, hashable, and strict about names and ranges."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def __init__(self, /, *arguments: object, **values: Any) -> None:
        fields = type(self).model_fields
        if arguments:
            raise InputError(f"arguments must be keywords ({', '.join(fields)}), got {arguments}")
        if unknown_names := [name for name in values if name not in fields]:
            raise InputError(format_unknown_name("setting", unknown_names[0], fields))
        try:
            super().__init__(**values)
        except ValidationError as error:
            messages = []
            for details in error.errors():
                prefix = f"{details['loc'][0]} = {details['input']!r}: " if details["loc"] else ""
                messages.append(prefix + details["msg"].removeprefix("Value error, "))
            raise InputError("\n".join(messages)) from None

    @field_validator("*", mode="before")
    @classmethod
    def _coerce_value(cls, value: Any, info: ValidationInfo) -> Any:
        """Parse ``"false"``, ``"1e-3"`` and ``"[1,2]"``, which papermill passes as strings."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        members = (annotation, *get_args(annotation))
        types = [get_args(part)[0] if get_origin(part) is Annotated else part for part in members]
        if isinstance(value, str) and str not in types:
            with suppress(ValueError, SyntaxError):
                value = ast.literal_eval(value.strip())
        value = value.tolist() if hasattr(value, "tolist") else value  # from NumPy
        items = list(value) if isinstance(value, list | tuple | range) else [value]
        if bool not in types and any(isinstance(item, bool) for item in items):
            raise ValueError("true or false is not a value of this parameter")
        return items if get_origin(annotation) is tuple else value

    def replace_fields(self, **changes: object) -> Self:
        """Return a validated copy in which the fields in `changes` have new values."""
        return type(self)(**dict(self) | changes)

    @classmethod
    def from_config(cls, config: "Config", **changes: object) -> Self:
        """Return an instance with the values that `config` has for its fields, and `changes`."""
        return cls(**{name: value for name, value in config if name in cls.model_fields} | changes)


class SeedConfig(Config):
    """The seed of all random streams."""

    seed: int = Field(0, ge=0)


class Estimator:
    """scikit-learn's interface to a model's parameters, without importing scikit-learn."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` has no effect."""
        raise NotImplementedError

    def set_params(self, **params: object) -> Self:
        """Set `params`, discard what was fitted, and return the model.

        Raises:
            InputError: If a name or a value is invalid. The model is then unchanged.
        """
        type(self).__init__(self, **self.get_params() | params)
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())


def save_model(path: str | PathLike[str], metadata: dict[str, Any], *arrays: np.ndarray) -> None:
    """Write `metadata` and `arrays` to the NPZ file `path`, which `wordcues.load` reads."""
    try:
        with write_atomically(Path(path)) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, *arrays, about=json.dumps({"format": MODEL_FORMAT, **metadata}))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def convert_to_list(values: Any) -> list[Any] | None:
    """Return a list, tuple, range, iterator, array or Series as a list, and otherwise None."""
    if isinstance(values, list | tuple | range | Iterator):
        return list(values)
    return values.tolist() if hasattr(values, "tolist") and np.ndim(values) > 0 else None
