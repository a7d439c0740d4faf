"""The columns of price files, and what some vendors mean by them."""

from hilotrack.core.bars import Layout

NAMES = {
    "date": "date tradedate tradingdate tradingday pricedate asofdate asof effectivedate exdate "
    "datadate dlycaldt mthcaldt caldt traddt tradedt trddt trdmnt "
    "reportdate dates datetime timestamp observationdate sasdate "
    "yyyymmdd yyyymm dtyyyymmdd 日期 交易日期 交易日 时间 日付 날짜 일자 datum data fecha дата "
    "day month period time",
    "ticker": "ticker symbol tscode tickersymbol stocksymbol stockcode securitycode "
    "证券代码 股票代码 成分券代码 代码 證券代號 股票代號 銘柄コード コード 종목코드 "
    "tickers symbols securitiescode tckrsymb sinfowindcode windcode stkcd "
    "concode code orderbookid permno tic ric instrument "
    "financialinstrument stock security asset secid isin name",
    "open": "open openprice priceopen sdqopen opnprc prcod mopnprc dlyopen openprc "
    "openingprice pxopen opnpric 开盘 开盘价 開盤價 始値 시가 "
    "eröffn eröffnung eröffnungskurs erster ouverture apertura abertura otwarcie",
    "high": "high highprice pricehigh sdqhigh hiprc prchd prchm dlyhigh askhi "
    "pxhigh hghpric dayhigh 最高 最高价 最高價 高値 고가 hoch tageshoch "
    "plushaut máximo máxima massimo najwyzszy",
    "low": "low lowprice pricelow sdqlow loprc prcld prclm dlylow bidlo "
    "pxlow lwpric daylow 最低 最低价 最低價 安値 저가 tief tagestief "
    "plusbas mínimo mínima minimo najnizszy",
    "close": "close closeprice closingprice closelast pxlast clspric closingindexvalue 收盘 收盘价 "
    "收盤價 終値 종가 schluss schlusskurs clôture cierre fechamento chiusura zamkniecie "
    "priceclose sdqclose clsprc mclsprc prccd prccm dlyprc mthprc dlyclose "
    "price prc lastprice last zuletzt dernier último",
    "adj_close": "adjclose adjustedclose adjclosingprice adjustedclosingprice sdqadjclose "
    "closeadj closeadjusted adjusted adjustedcloseprice "
    "adjcloseprice adjprice adjustedprice adjustmentclose adjprcwd "
    "复权收盘价 后复权收盘价 收盘价后复权 前复权收盘价 收盘价前复权 調整後終値",
    "adj_open": "adjopen adjustedopen adjustmentopen",
    "adj_high": "adjhigh adjustedhigh adjustmenthigh",
    "adj_low": "adjlow adjustedlow adjustmentlow",
    "adj_factor": "adjfactor sdqadjfactor trfd trfm 复权因子",
    "raw_close": "unadjustedclose closeunadj unadjclose rawclose",
    "price_divisor": "cfacpr dlycumfacpr mthcumfacpr ajexdi ajexm",
    "share_divisor": "cfacshr dlycumfacshr mthcumfacshr",
    "prev_close": "preclose prevclose previousclose prevcloseprice sdqpreclose "
    "前收盘 前收盘价 昨收 昨收价",
    "volume": "volume vol sdqvolume dnshrtrd cshtrd cshtrm dlyvol mthvol ttltrdqnty "
    "pxvolume totaltradedquantity tottrdqty ttltradgvol sharestraded 成交量 "
    "成交股數 出来高 거래량 volumen wolumen",
    "value_traded": "amount sdqamount dnvaltrd valuetraded tradedvalue 成交额 成交金额",
    "market_cap": "marketcap marketcaps marketcapitalization marketcapitalisation mktcap mcap "
    "curmktcap dlycap mthcap marketvalue totalmv 总市值 時価総額 시가총액 marktkapitalisierung",
    "split": "splitratio splitfactor splitcoefficient split splits",
    "past_split": "stocksplits",
    "dividend": "dividend dividends divcash cashdividend dividendamount exdividend divamt "
    "dlyorddivamt div divd dvpsxm dividendpershare dividende distribution distributions",
    "capital_gain": "capitalgains capitalgain",
    "total_return": "totalreturn ret dlyret mthret trt1m dretwd mretwd "
    "daytodaytotreturngrossdvds dailytotalreturn return returns dailyreturn monthlyreturn",
    "price_return": "pricereturn retx dlyretx mthretx dretnd mretnd 涨跌幅 漲跌幅 pctchg pctchange "
    "sdqpctchange changepercent changeratio 등락률",
    "final_return": "dlret delret delistingreturn",
    "price_unit": "qunit",
    "adjust_flag": "adjustflag",
    "identifier": "permno lpermno gvkey permaticker simfinid",
    "issue": "iid liid",
    "share_class": "shrcls shareclass",
    "series": "series sctysrs",
    "delisted": "dlydelflg",
    "price_currency": "currency ccy crncy curcdd curcdm currencycode pricecurrency 币种 währung",
}
RETURNS = ("total_return", "price_return", "final_return")
IN_MONEY = (
    *("open", "high", "low", "close", "adj_close", "adj_open", "adj_high", "adj_low"),
    *("raw_close", "prev_close", "dividend", "capital_gain"),
)
PRICE_FIELDS = (
    *IN_MONEY,
    *RETURNS,
    *("adj_factor", "price_divisor", "share_divisor", "split", "past_split"),
    *("volume", "value_traded", "market_cap", "price_unit", "adjust_flag"),
)
"""The columns of numbers."""
LABELS = ("identifier", "ticker", "issue", "share_class", "series", "delisted", "price_currency")
"""The columns of text."""

IN_PERCENT = {"trt1m", "daytodaytotreturngrossdvds", "涨跌幅", "漲跌幅", "등락률"}
"""Returns that are in percent, though their names do not say so."""
UNUSED = {
    *("bid", "ask", "mid", "vwap", "chg", "change", "turnover", "trades", "openint", "shrout"),
    *("shares", "weight", "o", "h", "l", "c", "v"),
}
"""Other columns of bars. They help to tell bars from a table with a column for each stock."""
EQUITY_SERIES = ("EQ", "BE", "BZ", "SM", "ST", "RR", "IV")
"""NSE lists bonds, warrants and block deals under a stock's symbol, in other series than these."""


LAYOUTS = {
    "CRSP, CIZ": Layout("dlyprc dlyret mthprc mthret", coded=True),
    "CRSP": Layout("permno prc", coded=True, monthly_lot=100),
    "Tushare, Wind": Layout("tscode sdqvolume", lot=100),
    "AKShare": Layout("振幅 成交量手", lot=100),
}
