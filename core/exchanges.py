"""How vendors mark a ticker's market, a row for each.

The columns are what follows a dot (Yahoo, Refinitiv, Stooq, Tushare), Bloomberg's codes, what
stands before a colon (Google, TradingView), and the country in a fund's holdings. `.A`, `.B`, `.C`
and `.V` are left out, since they are also share classes.
"""

MARKETS = {
    "US": ("us o oq n k p z", "us un uw uq ur ua up", "nyse nasdaq amex nysearca", "unitedstates"),
    "CA": ("to", "cn ct", "tsx", "canada"),
    "GB": ("l uk lon", "ln", "lon lse", "unitedkingdom"),
    "DE": ("de f", "gr gy", "etr xetr fra", "germany"),
    "FR": ("pa", "fp", "epa", "france"),
    "NL": ("as", "na", "ams", "netherlands"),
    "BE": ("br", "bb", "ebr", "belgium"),
    "CH": ("sw s vx", "sw se vx", "swx six", "switzerland"),
    "IT": ("mi", "im", "bit mil", "italy"),
    "ES": ("mc", "sm sq", "bme", "spain"),
    "PT": ("ls", "pl", "eli", "portugal"),
    "AT": ("vi", "av", "vie", "austria"),
    "IE": ("ir", "id", "", "ireland"),
    "SE": ("st", "ss", "sto", "sweden"),
    "DK": ("co", "dc", "cph", "denmark"),
    "NO": ("ol", "no", "osl", "norway"),
    "FI": ("he", "fh", "hel", "finland"),
    "PL": ("wa", "pw", "wse gpw", "poland"),
    "IN": ("ns bo", "in is ib", "nse bse bom", "india"),
    "JP": ("t jp", "jp jt", "tyo", "japan"),
    "HK": ("hk", "hk", "hkg hkex", "hongkong"),
    "SHANGHAI": ("ss sh xshg", "cg c1", "sha sse sh", ""),
    "SHENZHEN": ("sz xshe", "cs c2", "she szse sz", ""),
    "KR": ("ks kq", "ks kq", "krx", "koreasouth southkorea"),
    "TW": ("tw two", "tt", "tpe twse", "taiwan"),
    "SG": ("si", "sp", "sgx", "singapore"),
    "AU": ("ax", "au at", "asx", "australia"),
    "NZ": ("nz", "nz", "nze nzx", "newzealand"),
    "BR": ("sa", "bz", "bvmf", "brazil"),
    "MX": ("mx", "mm", "bmv", "mexico"),
    "ZA": ("jo", "sj", "jse", "southafrica"),
    "IL": ("ta", "it", "tlv tase", "israel"),
}
