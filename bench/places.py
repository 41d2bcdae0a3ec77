"""Where the benchmark reads and writes."""

import hashlib
import os
from pathlib import Path

BENCH = Path(__file__).parent
BIN = Path(os.environ.get("ODEC_BIN", BENCH.parent / "build/bin"))
OUTPUT = BENCH.parent / "build/bench"
CACHE = OUTPUT / "cache"


def cached(suffix: str, *contents: object) -> Path:
    """The place for a file that depends on nothing but `contents`."""
    return CACHE / (hashlib.sha256(repr(contents).encode()).hexdigest()[:16] + suffix)
