"""How brokers head their lists of trades and of closed lots, and what they call each trade."""

SALE_DATES = "datesold solddate saledate closeddate dateclosed closedate dateofsale disposaldate"
NAMES = {
    "date": f"{SALE_DATES} tradedate transactiondate activitydate rundate executiondate exectime "
    "executiontime datetime date datum 成交日期",
    "side": "buysell side action transactiontype transcode activitytype activity transaction "
    "direction type 买卖方向 买卖标志 操作",
    "shares": "shares quantity qty quantitysold sharessold filledqty units numberofshares 成交数量",
    "acquired": "acquired dateacquired acquireddate openeddate opendate acquisitiondate "
    "purchasedate",
    "proceeds": "proceeds totalproceeds salesproceeds saleproceeds netproceeds",
    "cost": "costbasis totalcostbasis totalcost cost",
    "gain": "gain gainloss totalgainloss realizedgainloss realisedgainloss realizedgain "
    "realisedgain realizedpl realisedpl fifopnlrealized",
    "disallowed": "disallowed disallowedloss washsalelossdisallowed washsaledisallowed",
    "level": "levelofdetail datadiscriminator",
    "status": "status orderstatus",
}
"""Best first, reduced as headers are. Tickers and accounts are found as in any other file."""

WORDS = {
    "other": r".*(transfer|split|journal|merger|spinoff|namechange|interest|fee|tax|deposit"
    r"|withdraw|sweep|expir|assign|exercis|inlieu|reorg|conversion|distribution).*"
    r"|.*dividend.*|c?div|spl|acat[io]|[bs]t[oc]",
    "sell": r"(you)?(sell|sold).*|sld|s|sale|verkauf|.*卖.*",
    "buy": r"(you)?(buy|bought).*|bot|b|purchase.*|(div(idend)?)?reinvest.*|kauf|.*买.*",
}
"""A later pattern wins, since a broker may put the company's name after the action."""
NOT_FILLED = r"cancell?ed|rejected|expired"
REPEATED = r"closedlot|.*summary|(sub)?total"
"""The levels of rows that restate a trade."""
