"""Which key and headers an endpoint gets, and how they are kept out of what is printed or saved."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote, urlsplit

from paracosm.grammar.diagnostics import ParacosmError

OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_IDS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_PORTS = {"http": 80, "https": 443}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.A)
_SHORTEST_SECRET = 8  # Of the words in a header or a path. Shorter ones, such as "Bearer" and "v1", are no secret.


def origin_of(url: str) -> str | None:
    """The scheme, host and port. It is all of a URL that may be shown, as some gateways put a key in the path."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not host or port == 0 or not url.isprintable():
        return None
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port or _PORTS[parts.scheme]}"


class BaseUrl:
    def __init__(self, url: str) -> None:
        if (origin := origin_of(url := url.strip())) is None:
            raise ParacosmError("the base URL must be a URL such as http://127.0.0.1:8000/v1")
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ParacosmError("the base URL can't hold a password or a query; put the key in an environment variable")
        self.origin, self.host = origin, parts.hostname or ""
        self.path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")

    @property
    def digest(self) -> str:
        """Tells endpoints apart in a file, and gives away neither the host nor the path."""
        return hashlib.sha256(f"{self.origin}{self.path}".encode()).hexdigest()[:16]

    @property
    def is_openais(self) -> bool:
        """Whether the OPENAI_ variables were set for this host."""
        return self.origin == origin_of(_variable("OPENAI_BASE_URL") or _OPENAI_URL)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def headers_for(url: BaseUrl, key_variable: str | None) -> dict[str, str]:
    """The key in `key_variable` goes to any host. Without one, only OpenAI's host gets a key."""
    headers = {}
    if url.is_openais:
        if key_variable is None and (key := _variable(OPENAI_KEY)):
            headers["authorization"] = f"Bearer {key}"
        headers |= {header: _variable(name) for header, name in _OPENAI_IDS.items() if _variable(name)}
        lines = (line.partition(":") for line in _variable("OPENAI_CUSTOM_HEADERS").split("\n"))
        headers |= {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    if key_variable and (key := _variable(key_variable)):
        headers["authorization"] = f"Bearer {key}"
    if not all(
        _HEADER_NAME.fullmatch(name) and text.isascii() and text.isprintable() for name, text in headers.items()
    ):
        raise ParacosmError("the key or a header has a line break, or a character that HTTP doesn't allow there")
    return headers


def secrets_in(url: BaseUrl, headers: dict[str, str]) -> list[str]:
    words = [*url.path.split("/"), *(word for value in headers.values() for word in value.split())]
    key = headers.get("authorization", "").split(maxsplit=1)[-1:]
    return [*key, *(word for word in words if len(word) >= _SHORTEST_SECRET)]


def redact(text: str, secrets: Iterable[str]) -> str:
    """Some endpoints repeat the key, a header or the path in their errors."""
    for secret in sorted(secrets, key=len, reverse=True):
        escaped = json.dumps(secret)[1:-1]
        for spelling in (escaped.replace("/", "\\/"), escaped, secret, quote(secret, safe="")):
            text = text.replace(spelling, "[key]")
    return text
