"""Keeps passwords and tokens out of stored text, where an estimator's repr or an error could put them."""

import re
from typing import Any

HIDDEN = "<hidden>"

# The word must end the name, so that max_tokens, tokenizer and token_pattern stay readable.
_SECRET = (
    r"(?:token|secret|passw(?:or)?d|passphrase|pwd|credentials?|authorization|(?<![a-z])auth|"
    r"(?:api|access|account|secret|private|license)[_-]?key(?:_id)?|connection_string)"
)
_NAME = re.compile(rf"{_SECRET}$", re.IGNORECASE)
# A repr may be cut short, so a closing quote or bracket is optional.
_QUOTED = r"""b?'(?:[^'\\\n]|\\.)*'?|b?"(?:[^"\\\n]|\\.)*"?|\([^)]*\)?|\{[^}]*\}?|\[[^\]]*\]?"""
_ASSIGNED = re.compile(rf"""({_SECRET}(?:=|['"]: ?))(?:{_QUOTED}|(?!None\b)[^\s,&;)}}'"]+)""", re.IGNORECASE)
_IN_ADDRESS = re.compile(r"(?<=://)[^/\s@'\"]+(?=@)|(?<=Bearer )[\w.~+/=-]{8,}")


def is_secret(name: Any) -> bool:
    """Whether a parameter of this name probably holds a credential."""
    return isinstance(name, str) and _NAME.search(name) is not None


def hide(name: Any, value: Any) -> Any:
    """A parameter's value with any credential hidden."""
    if value is not None and is_secret(name):
        return HIDDEN
    return redact(value) if isinstance(value, str) else value


def redact(text: str) -> str:
    """The text without `token='...'`, `user:password@host` and the like."""
    return _ASSIGNED.sub(rf"\1{HIDDEN}", _IN_ADDRESS.sub(HIDDEN, text))
