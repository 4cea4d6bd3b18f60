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

# A repr may be cut short, so a closing quote or bracket is optional. That also keeps the time linear.
_ENCLOSED = (
    r"""b?'(?:[^'\\\n]|\\.)*+'?|b?"(?:[^"\\\n]|\\.)*+"?|"""
    r"[\w.]*+\([^)]*\)?|\{[^}]*\}?|\[[^\]]*\]?"
)
_WORD = r"""(?!None\b)[^\s,&;)}'"]+"""
_OPTION = rf"(?<![\w-])--[a-z-]{{0,20}}{_SECRET}"
#: What stands before a secret, and the secret unless it is in quotes or brackets. The first match counts.
_FORMS = (
    # Authorization: Basic x
    (r"(?:authorization|cookie): *+", r"""(?!None\b)[^\n'"]+(?:(?<==)"[^\n]*)?"""),
    # ('Authorization', 'Basic x'), {'Cookie': 'x'} and ['--password', 'x']
    (rf"""(?:(?:authorization|{_OPTION})['"],|cookie['"]:) ?(?=b?['"])""", _WORD),
    # password=x, {'password': x} and the signature in a URL
    (rf"""{_SECRET}(?:=|['"]: ?)|(?:[?&](?:sig|key)|(?:[?&-]|access)signature)=""", _WORD),
    # password: x, password = x, \"password\": \"x\" and --password x
    (rf"""{_SECRET}(?:\\+['"])?[ \t]*+(?::|==?)[ \t]*+|{_OPTION} +""", r"(?!None\b)\S+"),
)
_ASSIGNED = re.compile("|".join(f"({lead})(?:{_ENCLOSED}|{bare})" for lead, bare in _FORMS), re.IGNORECASE)

#: A character of a URL. Stopping at the next URL keeps the time linear.
_IN_URL = r"(?:(?!://)\S)"
_IN_ADDRESS = re.compile(
    # A password may hold slashes and at signs, so it runs to the last at sign.
    rf"(?<=://)(?:[^/\s:]*+:{_IN_URL}*|[^/\s]+)(?=@)"
    # The URL was cut short before that. Digits would be a port.
    rf"|(?<=://)[^/\s:\[]*+:(?!\d+\b){_IN_URL}*(?=\.\.\.)"
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
)


def is_secret(name: Any) -> bool:
    """Whether a parameter of this name probably holds a credential."""
    return isinstance(name, str) and _NAME.search(name) is not None


def hide(name: Any, value: Any) -> Any:
    """A parameter's value with any credential hidden."""
    if value is not None and is_secret(name):
        return HIDDEN
    return redact(value) if isinstance(value, str) else value


def redact(text: str) -> str:
    """The text without `token='...'`, `password: ...`, `user:password@host` and the like."""
    return _ASSIGNED.sub(lambda found: found[found.lastindex or 0] + HIDDEN, _IN_ADDRESS.sub(HIDDEN, text))
