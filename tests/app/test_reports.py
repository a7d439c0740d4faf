import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import hilotrack as ht

HOSTILE = "</script><img src=x onerror=alert(1)><a href='x'>&"


@pytest.fixture(scope="module")
def results(small, market_of):
    market = market_of(small.close.add_prefix(HOSTILE), small.index["close"])
    market = replace(market, name=HOSTILE)
    return {
        "backtest": ht.track(market, train=60),
        "compare": ht.compare(market, {HOSTILE: "sparse", "=other": "point-lasso"}, train=60),
        "sweep": ht.sweep(market, {"stocks": [3, 5, 99], "hold": [21, "month"]}, train=60),
        "rebalance": ht.rebalance(market, cash=1e5, as_of="2024-12-31"),
        "forecast": ht.forecast_volatility(
            ht.simulate_market(2, 2500).index, models=["har", "ewma"]
        ),
    }


@pytest.mark.parametrize("kind", ["backtest", "compare", "sweep", "rebalance"])
def test_a_saved_result_opens_whole(results, kind, tmp_path):
    result = results[kind]
    ht.save(result, tmp_path / "first")
    opened = ht.open_result(tmp_path / "first")
    assert type(opened) is type(result) and str(opened) == str(result)
    for name, table in result.tables().items():
        pd.testing.assert_frame_equal(opened.tables()[name], table, check_exact=True)
    ht.save(opened, tmp_path / "second")
    for path in (tmp_path / "first").glob("[!.]*"):
        assert path.read_bytes() == (tmp_path / "second" / path.name).read_bytes()
    assert "<table" in result._repr_html_() and "<img" not in result._repr_html_()
    assert kind == "rebalance" or opened.plot().data


def test_folders_that_cannot_be_opened(results, tmp_path):
    with pytest.raises(ht.InputError, match="not a hilotrack result"):
        ht.open_result(tmp_path)
    ht.save(results["rebalance"], tmp_path)
    (tmp_path / "orders.csv").unlink()
    with pytest.raises(ht.InputError, match="incomplete"):
        ht.open_result(tmp_path)
    (tmp_path / "summary.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ht.InputError, match="newer"):
        ht.open_result(tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_reports_draw_offline_with_no_error_and_no_sideways_scroll(results, tmp_path):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, troubles = browser.new_page(viewport={"width": 380, "height": 800}), []
        page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("request", lambda ask: ask.url.endswith("report.html") or troubles.append(ask.url))
        for kind in ("backtest", "compare", "sweep", "forecast"):
            ht.save(results[kind], tmp_path / kind)
            page.goto((tmp_path / kind / "report.html").as_uri())
            charts = [panel for panel in results[kind].panels() if isinstance(panel.content, dict)]
            assert page.locator(".js-plotly-plot").count() == len(charts) > 0
            assert page.locator("img, a").count() == 0
            assert page.locator("h1").text_content() == results[kind].summary().title
            assert page.evaluate("document.documentElement.scrollWidth") <= 380
        browser.close()
    assert not troubles
