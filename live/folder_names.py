"""The name of an account's folder."""

import hashlib
import re

_PLAIN = re.compile(r"\w([\w .,&'()-]{0,58}[\w)])?")
_TAKEN = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|.*\.(csv|json|html)")
"""The names of Windows' devices, and of our own files."""


def folder_name(account: str) -> str:
    """Give an account's name if any system takes it for a plain folder, and else one made of it."""
    if _PLAIN.fullmatch(account) and not _TAKEN.fullmatch(account):
        return account
    digest = hashlib.sha256(account.encode(errors="replace")).hexdigest()[:10]
    return "_".join(re.findall(r"[^\W_]+", account))[:40] + f"+{digest}"
