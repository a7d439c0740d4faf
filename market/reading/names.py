"""The one table of column names: what vendors and brokers call each of our fields."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

# Best name first. Letter case, spaces, punctuation and a unit in brackets do not count.
NAMES = {
    "date": "date tradedate tradingdate tradingday pricedate asofdate asof effectivedate exdate "
    "datadate dlycaldt caldt traddt tradedt trddt "
    "reportdate dates datetime timestamp observationdate sasdate "
    "yyyymmdd yyyymm dtyyyymmdd 日期 交易日期 交易日 时间 日付 날짜 일자 datum data fecha дата "
    "day month period time",
    "ticker": "ticker symbol tscode tickersymbol stocksymbol stockcode securitycode "
    "证券代码 股票代码 成分券代码 代码 證券代號 股票代號 銘柄コード コード 종목코드 "
    "tickers symbols tckrsymb sinfowindcode windcode stkcd "
    "concode code orderbookid permno tic ric instrument "
    "financialinstrument stock security asset secid isin name",
    "open": "open openprice priceopen sdqopen opnprc prcod dlyopen openprc "
    "openingprice pxopen opnpric 开盘 开盘价 開盤價 始値 시가 "
    "eröffn eröffnung eröffnungskurs erster ouverture apertura abertura otwarcie",
    "high": "high highprice pricehigh sdqhigh hiprc prchd dlyhigh askhi "
    "pxhigh hghpric dayhigh 最高 最高价 最高價 高値 고가 hoch tageshoch "
    "plushaut máximo máxima massimo najwyzszy",
    "low": "low lowprice pricelow sdqlow loprc prcld dlylow bidlo "
    "pxlow lwpric daylow 最低 最低价 最低價 安値 저가 tief tagestief "
    "plusbas mínimo mínima minimo najnizszy",
    "close": "close closeprice closingprice closelast pxlast clspric closingindexvalue 收盘 收盘价 "
    "收盤價 終値 종가 schluss schlusskurs clôture cierre fechamento chiusura zamkniecie "
    "priceclose sdqclose clsprc prccd dlyclose dlyprc "
    "price prc lastprice last zuletzt dernier último",
    "adj_close": "adjclose adjustedclose adjclosingprice adjustedclosingprice sdqadjclose "
    "closeadj closeadjusted adjusted adjustedcloseprice "
    "adjcloseprice adjprice adjustedprice adjustmentclose 复权收盘价 后复权收盘价 收盘价后复权 "
    "前复权收盘价 收盘价前复权 調整後終値",
    "adj_open": "adjopen adjustedopen",
    "adj_high": "adjhigh adjustedhigh",
    "adj_low": "adjlow adjustedlow",
    "adj_factor": "adjfactor sdqadjfactor 复权因子",
    "prev_close": "preclose prevclose previousclose prevcloseprice sdqpreclose "
    "前收盘 前收盘价 昨收 昨收价",
    "volume": "volume vol sdqvolume dnshrtrd cshtrd dlyvol "
    "pxvolume totaltradedquantity tottrdqty ttltradgvol sharestraded 成交量 "
    "成交股數 出来高 거래량 volumen wolumen",
    "split": "splitratio splitfactor splitcoefficient split splits stocksplits",
    "ratio": "ratio splitratio splitfactor split splits stocksplits factor",
    "start": "start startdate from fromdate dateadded added indate entry 纳入日期",
    "end": "end enddate to todate until dateremoved removed outdate exit 剔除日期",
    "sector": "sector gicssector sectorname industry group 行业 所属行业 所属板块",
    "weight": "weight indexweight weights weighting 权重",
    "shares": "shares quantity qty position sharesheld numberofshares units pos holding holdings "
    "证券数量 股票余额 持仓数量 当前持仓 股份余额 持股数量 数量 保有数量 stück anzahl",
    "side": "longshort side",
    "lot": "lot lotsize boardlot roundlot lots 每手股数",
    "return": "return delistingreturn dlret ret",
    "rate": "rate cashrate yield interestrate riskfree rfree rf 利率",
}
PRICE_FIELDS = (
    *("open", "high", "low", "close", "adj_close", "adj_open", "adj_high", "adj_low"),
    *("adj_factor", "prev_close", "volume", "split"),
)

_RANKS: dict[str, dict[str, int]] = {}
for _field, _names in NAMES.items():
    for _rank, _name in enumerate(_names.split()):
        _RANKS.setdefault(_name, {})[_field] = _rank


@lru_cache(maxsize=2**14)
def key(header: str) -> str:
    """Reduce a header to what counts: `<ADJ CLOSE>` and `5. adj_close` both give `adjclose`."""
    return re.sub(r"^\d\. |[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


@lru_cache(maxsize=2**14)
def _ranks(header: str) -> dict[str, int]:
    if key(header) in _RANKS:
        return _RANKS[key(header)]
    without_unit = key(re.sub(r"[(（\[].*|\s(?:USD|EUR|GBP|INR|JPY|CNY|HKD)$", "", header))
    return {field: rank + 100 for field, rank in _RANKS.get(without_unit, {}).items()}


def candidates(header: Sequence[str], field: str, mapped: Mapping[str, str]) -> list[int]:
    """Give the columns that are named for a field, best first. The user's choice stands alone."""
    if field in mapped:
        wanted = mapped[field]
        chosen = [place for place, name in enumerate(header) if name == wanted]
        if chosen := chosen or [p for p, name in enumerate(header) if key(name) == key(wanted)]:
            return chosen
    named = [place for place, name in enumerate(header) if field in _ranks(name)]
    return sorted(named, key=lambda place: _ranks(header[place])[field])


def field_of(name: str, fields: Iterable[str], mapped: Mapping[str, str]) -> str | None:
    """Tell which of `fields` a header names, if any."""
    chosen = (field for field in fields if field in mapped and key(mapped[field]) == key(name))
    named = (field for field in _ranks(name) if field in fields)
    return next(chosen, None) or next(named, None)


def in_percent(header: str) -> bool:
    """Tell whether a header says that its numbers are percentages."""
    return bool(re.search(r"[%％]|per ?cent|pct", header, re.IGNORECASE))
