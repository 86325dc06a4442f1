"""Characters that XML forbids, or that would change how the text around them is shown."""

import re

# Controls but for tab and newline, direction overrides, lone surrogates and two non-characters.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def visible(text: str) -> str:
    r"""With each such character spelled out, as in ``\x1b``."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
