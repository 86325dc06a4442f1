"""Frozen dataclasses as JSON objects, field by field."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, fields
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints


@dataclass(frozen=True)
class Stored:
    """A field ``left_out`` is the key ``LeftOut``.

    Give a new field a default, so that the files of earlier releases still open.
    """

    CAPITALISED: ClassVar[bool] = True  # if not, the keys are the fields' own names

    @classmethod
    def _key(cls, item: Field[Any]) -> str:
        return item.name.title().replace("_", "") if cls.CAPITALISED else item.name

    def to_stored(self) -> dict[str, Any]:
        return {self._key(item): _packed(getattr(self, item.name)) for item in fields(self)}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Keys of no field are passed over. A missing key without a default is a `TypeError`."""
        kinds = get_type_hints(cls)
        given = {
            item.name: _unpacked(stored[cls._key(item)], kinds[item.name])
            for item in fields(cls)
            if cls._key(item) in stored
        }
        return cls(**given)


def _packed(value: Any) -> Any:
    if isinstance(value, Stored):
        return value.to_stored()
    if isinstance(value, list | tuple):
        return [_packed(item) for item in value]
    return value


def _unpacked(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if get_origin(kind) is list:
        return [_unpacked(item, get_args(kind)[0]) for item in value]
    if isinstance(kind, type) and issubclass(kind, Stored):
        return kind.from_stored(value)
    return value
