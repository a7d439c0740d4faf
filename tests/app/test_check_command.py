import json
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import hilotrack as ht
from hilotrack.cli import main
from hilotrack.commands.market_options import market_options


@pytest.fixture
def closes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    market = ht.simulate_market(stocks=6, days=120)
    market.index.to_csv("index.csv")
    market.close.to_csv("clean.csv")
    damaged = market.close.copy()
    damaged.loc["2024-10-01":, "S3"] /= 4
    damaged.to_csv("split.csv")
    return market.close


def run(*arguments):
    return CliRunner().invoke(main, ["check", *arguments])


def test_clean_prices_pass_with_or_without_an_index(closes):
    assert "Nothing stops a run" in run("clean.csv", "--index", "index.csv").stdout
    result = run("clean.csv", "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout).items() >= {"passed": True, "stocks": 6, "dates": 120}.items()


def test_a_split_gives_status_2_and_a_table_that_mends_it(closes):
    result = run("split.csv", "--index", "index.csv", "--json", "--out", "found")
    assert result.exit_code == 2
    assert "S3 on 2024-10-01 (unadjusted split)" in result.stderr
    assert [(p["ticker"], p["ratio"]) for p in json.loads(result.stdout)["problems"]] == [("S3", 4)]
    for remedy in (["--splits", "found/splits.csv"], ["--exclude", "S3,S4"], ["--trust-prices"]):
        assert run("split.csv", "--index", "index.csv", *remedy).exit_code == 0


def test_a_check_is_rebuilt_from_its_tables(closes):
    report = ht.check("split.csv", "index.csv")
    assert repr(type(report).restore(dict(report.summary()), report.tables())) == repr(report)


def test_reading_options_reach_the_reader(closes):
    text = "Tag;Kurs ä;Hoch\n03.04.2020;1.234;1.240\n"
    Path("odd.csv").write_bytes(text.encode("cp1252"))
    options = ["--encoding", "cp1252", "--dayfirst", "--decimal", ",", "--column", "close=Kurs ä"]
    assert json.loads(run("odd.csv", "--json", *options).stdout)["start"] == "2020-04-03"


def test_unreadable_input_is_one_message(closes):
    result = run("absent.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr == "Error: absent.csv does not exist.\n"


def test_without_prices_a_command_gets_the_simulated_market():
    @click.command()
    @market_options(required=False)
    def command(open_market, reading):
        click.echo(f"{open_market().name} {reading().dayfirst}")

    result = CliRunner().invoke(command, ["--monthfirst"])
    assert result.stdout == "simulated market False\n"
    assert "built-in" in result.stderr
    refused = CliRunner().invoke(command, ["--index", "SPY"])
    assert refused.exit_code == 2
    assert "--index needs PRICES" in refused.stderr
