"""Names as people type them, reduced to what tells them apart."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**14)
def key(header: str) -> str:
    """Reduce a header to what counts: `<ADJ CLOSE>` and `5. adj_close` both give `adjclose`."""
    return re.sub(r"^\d\. |[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


def reduced(name: str) -> str:
    """Drop what a spreadsheet or a typist changes: case, punctuation and leading zeros."""
    return key(name).lstrip("0") or name
