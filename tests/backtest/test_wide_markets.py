import pandas as pd

import hilotrack as ht
from hilotrack.backtest import simulator


def test_fitting_the_next_window_on_a_second_thread_changes_no_digit(monkeypatch):
    market, settings = ht.simulate_market(1000, 330), {"stocks": 15, "max_cash": 0.05}
    assert len(market.window().names) >= simulator._WIDE
    helped = ht.track(market, **settings)
    monkeypatch.setattr(ht.Tracker, "fit_ahead", lambda *_: None)
    alone = ht.track(market, **settings)
    for name in ("weights", "windows", "events"):
        pd.testing.assert_frame_equal(getattr(helped, name), getattr(alone, name), check_exact=True)
