"""Facts about large US firms that files of prices do not state."""

from datetime import date

SHARE_CLASSES = (
    *(("BF-A", "BF-B"), ("BIO", "BIO-B"), ("BRK-A", "BRK-B"), ("CMCSA", "CMCSK")),
    *(("DISCA", "DISCB", "DISCK"), ("FOX", "FOXA"), ("FWONA", "FWONK"), ("GOOG", "GOOGL")),
    *(("HEI", "HEI-A"), ("LBRDA", "LBRDK"), ("LBTYA", "LBTYB", "LBTYK"), ("LEN", "LEN-B")),
    *(("MKC", "MKC-V"), ("NWS", "NWSA"), ("PARA", "PARAA"), ("TAP", "TAP-A")),
    *(("UA", "UAA"), ("UHAL", "UHAL-B"), ("VIA", "VIAB"), ("Z", "ZG")),
)
"""The tickers that are classes of one firm's shares."""

RENAMES = (
    ("COH", "TPR", date(2017, 10, 31)),
    ("PCLN", "BKNG", date(2018, 2, 27)),
    ("KORS", "CPRI", date(2019, 1, 2)),
    ("DWDP", "DD", date(2019, 6, 3)),
    ("HRS", "LHX", date(2019, 7, 1)),
    ("TMK", "GL", date(2019, 8, 9)),
    ("SYMC", "NLOK", date(2019, 11, 5)),
    ("HCP", "PEAK", date(2019, 11, 5)),
    ("BBT", "TFC", date(2019, 12, 9)),
    ("JEC", "J", date(2019, 12, 10)),
    ("UTX", "RTX", date(2020, 4, 3)),
    ("CTL", "LUMN", date(2020, 9, 18)),
    ("LB", "BBWI", date(2021, 8, 3)),
    ("COG", "CTRA", date(2021, 10, 4)),
    ("WLTW", "WTW", date(2022, 1, 10)),
    ("VIAC", "PARA", date(2022, 2, 17)),
    ("BLL", "BALL", date(2022, 5, 10)),
    ("FB", "META", date(2022, 6, 9)),
    ("ANTM", "ELV", date(2022, 6, 28)),
    ("NLOK", "GEN", date(2022, 11, 8)),
    ("FBHS", "FBIN", date(2022, 12, 15)),
    ("PKI", "RVTY", date(2023, 5, 16)),
    ("FISV", "FI", date(2023, 6, 7)),
    ("RE", "EG", date(2023, 7, 10)),
    ("ABC", "COR", date(2023, 8, 30)),
    ("CDAY", "DAY", date(2024, 2, 1)),
    ("PEAK", "DOC", date(2024, 3, 4)),
    ("FLT", "CPAY", date(2024, 3, 25)),
    ("SQ", "XYZ", date(2025, 1, 21)),
    ("FI", "FISV", date(2025, 11, 11)),
    ("MMC", "MRSH", date(2026, 1, 14)),
)
"""The old ticker, the new one, and the first day of the new one."""
RENAMED = frozenset(ticker for old, new, _ in RENAMES for ticker in (old, new))
