"""Which currencies a sign or code beside an amount could stand for."""

import unicodedata
from functools import lru_cache

_SIGNS = {
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP CUP BRL NAD JMD TTD BBD BSD BZD BMD "
    "BND FJD GYD KYD LRD NIO SBD SRD XCD ZWL",
    "£": "GBP EGP FKP GIP LBP SHP SSP SYP",
    "¥": "JPY CNY",
    "€": "EUR",
    "₹": "INR",
    "₨": "INR PKR LKR NPR MUR SCR",
    "₩": "KRW KPW",
    "₪": "ILS",
    "₫": "VND",
    "₱": "PHP",
    "₦": "NGN",
    "₽": "RUB",
    "₴": "UAH",
    "₺": "TRY",
    "฿": "THB",
    "元": "CNY TWD",
    "円": "JPY",
    "r$": "BRL",
    "nt$": "TWD",
    "r": "ZAR",
    "rm": "MYR",
    "rs": "INR PKR LKR NPR MUR SCR",
    "rp": "IDR",
    "kr": "SEK NOK DKK ISK",
    "fr": "CHF XAF XOF XPF",
    "zł": "PLN",
    "kč": "CZK",
    "ft": "HUF",
    "lei": "RON MDL",
    "ksh": "KES",
}


@lru_cache(maxsize=1024)
def currencies_named(word: str) -> frozenset[str]:
    """Give the ISO codes that a word in lower case could mean, or none if it is no currency.

    A sign that is not listed here stands for itself, and so matches no code.

    >>> set(currencies_named("us$")), "CAD" in currencies_named("$"), set(currencies_named("k"))
    ({'USD'}, True, set())
    """
    word = word.rstrip(".")
    if word in _SIGNS:
        return frozenset(_SIGNS[word].split())
    sign = "".join(each for each in word if unicodedata.category(each) == "Sc")
    letters = word.strip(sign).upper()
    if not sign:
        from babel import Locale

        return frozenset([letters] if letters in Locale("en").currencies else [])
    if letters and not (letters.isalpha() and len(letters) <= 3):
        return frozenset()
    codes = [code for code in _SIGNS.get(sign, "").split() if code.startswith(letters)]
    return frozenset(codes or [word])
