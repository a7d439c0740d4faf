"""The columns of brokers' and funds' holdings, and of other tables by ticker."""

NAMES = {
    "ticker": "holdingticker stockticker issuerticker emittententicker symboolisin symbolisin",
    "description": "description securitydescription securityname investmentname holdingname "
    "companyname fundname stockname company product produkt name holdings 名称 证券名称",
    "kind": "assetclass assetcategory assettype securitytype sectype classofshares instrumenttype "
    "producttype anlageklasse type",
    "ratio": "ratio splitratio splitfactor split splits stocksplits factor",
    "lot": "lot lotsize boardlot roundlot lots 每手股数",
    "return": "return delistingreturn dlret ret",
    # An index's stocks.
    "start": "start startdate from fromdate dateadded added indate entry mbrstartdt 纳入日期",
    "end": "end enddate to todate until dateremoved removed outdate exit mbrenddt 剔除日期",
    "joins": "add added adds addition additions addedticker addedtickers tickeradded in",
    "leaves": "remove removed removes removal removals removedticker removedtickers tickerremoved "
    "deleted deletions dropped out",
    "change": "action change changetype event addremove member ismember inindex membership",
    "sector": "sector gicssector sectorname sektor industry group subindustry "
    "行业 所属行业 所属板块",
    "weight": "weight indexweight weights weighting weightings portfolioweight offunds offund "
    "ofnetassets tna ofmarketvalue percentofassets percentoffund gewichtung 权重",
    "country": "location country",
    # An account.
    "account": "accountnumber accountno accountid clientaccountid accountnamenumber account acct "
    "plannumber fundaccountnumber kontonummer depotnummer konto depot 资金账号",
    "account_name": "accountname accountalias accountnickname planname portfolioname portfolio",
    "as_of": "asofdate asof reportdate positiondate holdingsdate statementdate snapshotdate "
    "snapshot valuationdate cobdate businessdate",
    "shares": "shares quantity qty position sharesheld numberofshares units unitsheld pos "
    "sharequantity quantityheld sharesowned holding holdings 证券数量 股票余额 持仓数量 当前持仓 "
    "股份余额 持股数量 持有数量 数量 保有数量 stück anzahl aantal",
    "side": "longshort side buysell action transaction activity direction 买卖方向 买卖标志 操作",
    "level": "levelofdetail datadiscriminator rowtype recordtype level detail",
    "acquired": "acquired dateacquired acquireddate acquisitiondate opendate opendatetime "
    "purchasedate datepurchased buydate lotdate tradedate open kaufdatum",
    "cost": "costbasistotal costbasismoney totalcostbasis costbasis totalcost bookcost bookvalue "
    "invested cost",
    "unit_cost": "costshare costpershare costbasispershare costbasisprice costprice unitcost "
    "pricepaid purchaseprice averagecostbasis averagecost avgcost averageprice avgprice buyprice "
    "tradeprice einstandskurs 平均成本价 成本价",
    "quote": "lastprice currentprice marketprice markprice closeprice closingprice shareprice mark "
    "ltp last close price slotkoers closing kurs 现价 最新价 市价 当前价",
    "value": "marketvalue currentvalue mktval positionvalue totalvalue curval value marktwert 市值",
    "quote_currency": "marketpricecurrency pricecurrency currency currencyprimary ccy währung "
    "lokalewaarde localvalue 币种",
    "cash_balance": "cash cashbalance",
    "contract": "putcall callput strike strikeprice expiry expiration expirationdate expdate "
    "maturity maturitydate",
    "multiplier": "multiplier mult",
    "trade": "transactiontype transcode settlementdate settledate proceeds totalproceeds datesold "
    "closeddate exectime executiontime tradeid orderid netamount principalamount tprice "
    "filledqty grossrate 成交日期 成交价格",
}
"""`trade` is any column that only a list of trades or payments has."""
MAY_REPEAT = {"description", "kind", "change", "country", "value", "quote_currency", "cost"}
"""Fields of which the first column serves, as under `Value $` and `Value %`."""

WORDS = {
    "trade": r"buy.*|sell.*|bought|sold|bot|sld|b|purchase|sale|kauf|verkauf|.*[买卖].*"
    r"|reinvest(ment|shares|dividend)|cashdividend|transfer(in|out)?|deposit|withdrawal",
    "trades": r".{0,12}(trades|transactions|orders|(trade|order|transaction)history)|watchlist"
    r"|reali[sz]ed(gain|p).*|closed(lots|positions)",
    "short": r"short|s",
    "total": r"summary|(sub)?totals?|position|aggregate",
    "lot": r"(tax)?lots?",
    "cash": r".*cash.*|.*moneymarket.*|currency.*|fx|forex|.*reserves?|geldmarkt",
    "derivative": r".*options?|opt|fop|calls?|puts?|.*futures?|fut|.*forwards?|.*swaps?|cfds?"
    r"|war|warrants?|rights?|crypto.*|.*derivat.*",
    "bond": r".*bonds?|fixedincome|.*bills?|treasur.*|cds?|anleihen?",
    "heading": r"(stock|equity|index)?options?|futures?(options)?|fixedincome|bonds?"
    r"|shorttermreserves",
    "group": r".*(equit|stock|share|etf|fund|option|future|bond|income|cash|long|short|lot|page).*",
    "account": r"(roth|traditional|rollover).*|ira|isa|sipp|individual|joint.*|taxable|pension",
    "joins": r"add(ed|ition|s)?|join(ed|s)?|in|includ.*|inclusion|enter.*|entry|纳入|调入",
    "leaves": r"remov.*|delet.*|drop(ped|s)?|out|exclu.*|exit.*|leaves?|left|剔除|调出",
    "yes": r"1|10|true|yes|y|x",
    "no": r"00?|false|no|n|",
    "cash_row": r"(total|usd|eur|gbp)?cash(and)?(cashinvestments|moneymarket|balance|equivalents"
    r"|usd|cashfund.*)?|pendingactivity|usdollars?|usd|eur|gbp|cny|hkd|jpy|现金|资金余额|可用资金|人民币",
}
"""What the cells of those columns say, as patterns for text that is reduced as headers are."""

MONTH_FIRST = (
    "holdingticker",  # Invesco
    "offunds",  # Vanguard
    "fund company cusip",  # ARK
    "percentofassets",  # Schwab's funds
    "costshare holdingperiod",  # Schwab
    "pricepaid daysgain",  # E*TRADE
    "lastpricechange currentvalue",  # Fidelity
)
"""The headers that mark an export whose dates always have the month first."""
