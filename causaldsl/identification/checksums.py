"""Digests of a saved result's keys.

A replay shows that a result is true. These show that it is as it was written, which covers what no
replay can: its wording, and that no list has lost an entry.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from causaldsl.errors import ProofError

_WHOLE_NUMBER = re.compile(r"(?<=\d)\.0\b")


def checksums(result: Mapping[str, Any]) -> dict[str, str]:
    """A digest for each key."""
    return {key: _digest(value) for key, value in result.items()}


def check_checksums(saved: Mapping[str, Any]) -> None:
    """Raise a ProofError if a key has changed. Keys may be left out, and others added."""
    for key, digest in saved.get("checksums", {}).items():
        if key in saved and _digest(saved[key]) != digest:
            raise ProofError(f"'{key}' was changed after it was saved, as 'checksums' shows")


def _digest(value: object) -> str:
    # Some JSON tools write 1.0 as 1, and some reorder keys.
    text = _WHOLE_NUMBER.sub("", json.dumps(value, sort_keys=True))
    return hashlib.sha256(text.encode()).hexdigest()[:8]
