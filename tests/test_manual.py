import re
from pathlib import Path

import pytest

import hilotrack as ht
from hilotrack.live.instructions import Instructions

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md")), ROOT / "research/README.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)
    assert "ht" in names


def test_the_strategy_file_in_the_manual_runs(tmp_path):
    (text,) = blocks(ROOT / "docs/tracking.md", "toml")
    (tmp_path / "fund.toml").write_text(text)
    result = ht.track(ht.simulate_market(days=300), tmp_path / "fund.toml")
    assert result.summary()["most_stocks"] == 20


def test_the_order_format_in_the_manual_is_written(tmp_path):
    (text,) = blocks(ROOT / "docs/book.md", "toml")
    (tmp_path / "own.toml").write_text(text)
    result = ht.rebalance(ht.simulate_market(days=300), cash=1e5, as_of="2024-12-31")
    ht.save(result, tmp_path / "out", order_format=tmp_path / "own.toml")
    lines = (tmp_path / "out/orders-own.csv").read_text().splitlines()
    assert lines[0] == "Account,Action,Symbol,Quantity,Lot date" and len(lines) == 11


def test_the_commands_in_the_manual_have_their_options(hilotrack):
    lines = [
        line
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", "").splitlines()
    ]
    uses = [
        found
        for line in lines
        if (found := re.search(r"hilotrack ((?:forecast |book \S+ )?[a-z]+)([^#]*)", line))
    ]
    assert len(uses) > 10
    for use in uses:
        offered = re.findall(r"--[\w-]+", hilotrack(*use[1].split(), "--help").stdout)
        assert set(re.findall(r"--[\w-]+", use[2])) <= set(offered), use[0]


def test_links_lead_somewhere():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                known = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in known, f"{page.name}: {link}#{anchor}"


def test_every_public_name_and_setting_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    settings = [
        name
        for group in (ht.Tracker, ht.Limits, ht.Timing, ht.Rules, Instructions)
        for name in group.model_fields
    ]
    for name in [*ht.__all__, *settings]:
        assert f"`{name}" in manual or f"--{name.replace('_', '-')}" in manual, name
    assert all(getattr(ht, name) for name in ht.__all__)
