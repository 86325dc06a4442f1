"""How a dataclass field becomes an option, and how its value is checked."""

from dataclasses import dataclass, field, fields
from typing import Any

from bids_hopf.errors import InputError


def option(
    default: Any, text: str, within: tuple[float, float] | None = None, **parser: Any
) -> Any:
    """A field with its help text, its allowed range and its argparse keywords."""
    return field(default=default, metadata={"help": text, "within": within, "parser": parser})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
BAND: dict[str, Any] = {"nargs": 2, "metavar": ("LOW", "HIGH")}
UNLIMITED = float("inf")


@dataclass(frozen=True)
class Checked:
    """Refuses values outside a field's range or choices, from Python as from the command line."""

    def __post_init__(self) -> None:
        for item in fields(self):
            value, within = getattr(self, item.name), item.metadata["within"]
            choices = item.metadata["parser"].get("choices")
            values = value if isinstance(value, tuple | list) else [value]
            if value is None:
                continue
            if choices and value not in choices:
                raise InputError(f"{flag(item.name)} must be one of {', '.join(choices)}.")
            if within and not all(within[0] <= number <= within[1] for number in values):
                top = f" and at most {within[1]:g}" if within[1] < UNLIMITED else ""
                raise InputError(f"{flag(item.name)} must be at least {within[0]:g}{top}.")
