"""How vendors mark a ticker's market, a row for each.

The columns are what follows a dot (Yahoo, Refinitiv, Stooq, Tushare), Bloomberg's codes, what
stands before a colon (Google, TradingView), and words in a fund's names of countries and exchanges.
`.A`, `.B`, `.C` and `.V` are left out, since they are also share classes.
"""

MARKETS = {
    "US": (
        "us o oq n k p z",
        "us un uw uq ur ua up",
        "nyse nasdaq amex nysearca",
        "unitedstates vereinigtestaaten verenigdestaten étatsunis newyork nasdaq nyse cboe",
    ),
    "CA": ("to", "cn ct", "tsx", "canada kanada toronto"),
    "GB": ("l uk lon", "ln", "lon lse", "unitedkingdom königreich koninkrijk royaumeuni london"),
    "DE": ("de f", "gr gy", "etr xetr fra", "germany deutsch duitsland allemagne xetra frankfurt"),
    "FR": ("pa", "fp", "epa", "france frankreich frankrijk paris"),
    "NL": ("as", "na", "ams", "netherlands niederlande nederland amsterdam"),
    "BE": ("br", "bb", "ebr", "belgium belgi brussels"),
    "CH": ("sw s vx", "sw se vx", "swx six", "switzerland schweiz zwitserland suisse swiss"),
    "IT": ("mi", "im", "bit mil", "italy itali"),
    "ES": ("mc", "sm sq", "bme", "spain spanien spanje espagne madrid"),
    "PT": ("ls", "pl", "eli", "portugal lisbon"),
    "AT": ("vi", "av", "vie", "austria österreich wien vienna"),
    "IE": ("ir", "id", "", "ireland irland irish dublin"),
    "SE": ("st", "ss", "sto", "sweden schweden stockholm omxnordic"),
    "DK": ("co", "dc", "cph", "denmark dänemark copenhagen"),
    "NO": ("ol", "no", "osl", "norway norwegen oslo"),
    "FI": ("he", "fh", "hel", "finland finnland helsinki"),
    "PL": ("wa", "pw", "wse gpw", "poland polen warsaw"),
    "IN": ("ns bo", "in is ib", "nse bse bom", "india indien bse"),
    "JP": ("t jp", "jp jt", "tyo", "japan tokyo"),
    "HK": ("hk", "hk", "hkg hkex", "hongkong"),
    "SHANGHAI": ("ss sh xshg", "cg c1", "sha sse sh", "shanghai"),
    "SHENZHEN": ("sz xshe", "cs c2", "she szse sz", "shenzhen"),
    "KR": ("ks kq", "ks kq", "krx", "korea"),
    "TW": ("tw two", "tt", "tpe twse", "taiwan"),
    "SG": ("si", "sp", "sgx", "singapore singapur"),
    "AU": ("ax", "au at", "asx", "australia australien asx"),
    "NZ": ("nz", "nz", "nze nzx", "newzealand neuseeland"),
    "BR": ("sa", "bz", "bvmf", "brazil brasilien bovespa xbsp"),
    "MX": ("mx", "mm", "bmv", "mexico mexiko mexicana"),
    "ZA": ("jo", "sj", "jse", "southafrica südafrika johannesburg"),
    "IL": ("ta", "it", "tlv tase", "israel telaviv"),
}
