"""What stops a table that cannot be read without a guess, and the draft of a profile for it."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hilotrack.core.errors import UnknownLayout, listed
from hilotrack.importers.brokers.layouts import TRADE_PHRASE, Layout
from hilotrack.importers.profile import PLAIN, built_in, built_in_names, is_among
from hilotrack.importers.tables.dates import is_plain_date
from hilotrack.importers.tables.names import STANDARD, in_percent, says

_DOUBTS = {name: re.compile(text, re.IGNORECASE) for name, text in STANDARD["doubts"].items()}
_CHANGES_A_ROW = ("buy", "sell", "short", "cancel", "cancel_buy", "cancel_sell")


def lacking_column(layout: Layout, field: str) -> UnknownLayout:
    """Build the error for a table in which no column is known to be a field that it needs."""
    titles = listed([repr(title[:40]) for title in layout.sheet.header if title], 12)
    cause = f"has no {field} column under a standard title or a known layout. It has {titles}"
    return UnknownLayout(f"{layout.sheet.name} {cause}.", *draft(layout, lacking=field))


def refuse_doubtful_columns(layout: Layout) -> None:
    """Stop at a column without a meaning that could change a quantity, a side or an account."""
    if doubtful := [place for place in _unexplained(layout) if _is_doubtful(layout, place)]:
        titles = listed(repr(layout.titles[place]) for place in doubtful)
        cause = f"has {titles}, which could change what its rows mean, and no profile explains it"
        raise UnknownLayout(
            f"{layout.sheet.name} {cause}.", *draft(layout, _examples(layout, doubtful))
        )


def _unexplained(layout: Layout) -> list[int]:
    explained = [*layout.profile.ignore, *layout.profile.only]
    return [
        place
        for place, title in enumerate(layout.titles)
        if place not in layout.used and layout.filled(place).any()
        if not (title.startswith("#") or is_among(title, explained))
    ]


def _is_doubtful(layout: Layout, place: int) -> bool:
    title, cells = layout.titles[place], layout.distinct(place)
    if in_percent(title) or _DOUBTS["harmless"].search(title):
        return False
    words = [cell for cell in cells[:100] if not re.search(r"\d", cell)]
    is_constant = len(cells) == 1 and not re.search("[1-9]", cells[0])
    may_be_account = _DOUBTS["accounts"].search(title) and not layout.has("account")
    is_doubtful = (
        ((_DOUBTS["telling"].search(title) or may_be_account) and not is_constant)
        or any(layout.profile.meaning(word) in _CHANGES_A_ROW for word in words)
        or any(says(word, "not_standing") or TRADE_PHRASE.match(word) for word in words)
        or (layout.kind == "positions" and any(map(is_plain_date, cells[:20])))
    )
    return bool(is_doubtful) and not any(layout.are_equal(place, other) for other in layout.used)


def _examples(layout: Layout, places: Sequence[int]) -> dict[str, str]:
    return {layout.titles[p]: f"a column: {listed(layout.distinct(p, 3))}" for p in places}


def draft(
    layout: Layout, undecided: Mapping[str, str] | None = None, lacking: str = ""
) -> tuple[str, str]:
    """Return a profile that has what is known of a table, and a name for its file.

    For a table that has a user's profile, return what to add to that, and no name.
    """
    undecided = undecided or _examples(layout, _unexplained(layout))

    def quoted(texts: object) -> str:
        return json.dumps(texts, ensure_ascii=False).replace("\x7f", "")

    lines = [
        "# A draft. Move each entry of `undecided` to its field under [columns], to its meaning",
        "# under [actions], or to `ignore` if it is a column that changes nothing.",
    ]
    name = next((n for n in built_in_names() if built_in(n)[0]["name"] == layout.profile.name), "")
    if layout.profile is not PLAIN and not name:  # the user has one already
        return f"Add {listed(map(repr, undecided or [lacking]), 20)} to {layout.profile.name}.", ""
    if name:
        lines += [f"extends = {quoted(name)}"]
    else:
        lines += [f'kind = "{layout.kind}"  # positions, history or closed lots']
        lines += [f"recognise = {quoted([title for title in layout.sheet.header if title])}"]
    lines += ["undecided = ["]
    lines += [f"  {quoted(text)},  # {quoted(note[:80])[1:-1]}" for text, note in undecided.items()]
    lines += ["]", "ignore = []", "", "[columns]"]
    if lacking:
        lines += [f'# {"traded" if lacking == "date" else lacking} = "its title"']
    for field, places in () if name else layout.places.items():
        if titles := [layout.titles[place] for place in places if layout.titles[place]]:
            lines += [f"{field} = {quoted(titles if len(titles) > 1 else titles[0])}"]
    if layout.kind != "positions":
        lines += ["", "[actions]", f"# The meanings are: {', '.join(STANDARD['actions'])}."]
        lines += ["buy = []", "sell = []", "nothing = []"]
    stem = re.sub(r"[^\w.-]+", "_", Path(layout.sheet.name.partition(" (")[0]).stem)
    return "\n".join(lines) + "\n", stem
