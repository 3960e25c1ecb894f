"""Maps attrs classes to camelCase JSON, leaving out optional fields that are None."""

from collections.abc import Callable
from functools import cache
from typing import Any

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

converter = cattrs.Converter(unstruct_collection_overrides={tuple: list})


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _overrides(cls: type) -> dict[str, Any]:
    return {
        field.name: override(rename=camel_case(field.name), omit_if_default=field.default is None)
        for field in attrs.fields(cls)
        if field.init
    }


@converter.register_unstructure_hook_factory(attrs.has)
@cache  # Otherwise a class's code is compiled again for each class that holds it.
def _unstructure(cls: type) -> Callable[[Any], Any]:
    return make_dict_unstructure_fn(cls, converter, **_overrides(cls))


@converter.register_structure_hook_factory(attrs.has)
@cache
def _structure(cls: type) -> Callable[[Any, Any], Any]:
    return make_dict_structure_fn(cls, converter, **_overrides(cls))


def _exactly(*accepted: type) -> Callable[[Any, type], Any]:
    """By default cattrs coerces, turning null into "None" and "false" into True."""

    def check(value: Any, wanted: type) -> Any:
        if type(value) not in accepted:
            raise TypeError(f"expected {wanted.__name__}")
        return value

    return check


converter.register_structure_hook(str, _exactly(str))
converter.register_structure_hook(bool, _exactly(bool))
converter.register_structure_hook(int, _exactly(int))
converter.register_structure_hook(float, _exactly(int, float))


def describe_errors(error: Exception) -> str:
    """Names each field that could not be read, without repeating its value."""
    return "; ".join(cattrs.transform_error(error)).replace("@ $.", "at ").replace(" @ $", "")
