"""Which currencies a sign or code beside an amount could stand for."""

import re
import unicodedata
from functools import cache, lru_cache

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
    "R$": "BRL",
    "NT$": "TWD",
    "R": "ZAR",
    "RM": "MYR",
    "Rs.": "INR PKR LKR NPR MUR SCR",
    "Rp": "IDR",
    "kr.": "SEK NOK DKK ISK",
    "Fr.": "CHF XAF XOF XPF",
    "zł": "PLN",
    "Kč": "CZK",
    "Ft": "HUF",
    "lei": "RON MDL",
    "KSh": "KES",
}
"""Each sign as it is usually written, and its currencies. A final full stop is optional."""
_CODES = {sign.lower().rstrip("."): codes.split() for sign, codes in _SIGNS.items()}


def currency_pattern() -> str:
    """Give a Polars regular expression for a currency's sign or code, as it is usually written."""
    longest_first = sorted(_SIGNS, key=len, reverse=True)
    signs = [re.escape(sign) + ("?" if sign.endswith(".") else "") for sign in longest_first]
    return "|".join([r"\p{Lu}{0,3}\p{Sc}", r"\p{Lu}{3}", *signs])


@cache
def currency_words() -> dict[str, list[str]]:
    """Map each ISO code and listed sign, in lower case, to the currencies that it could mean."""
    from babel import Locale

    return {code.lower(): [code] for code in map(str, Locale("en").currencies)} | _CODES


@lru_cache(maxsize=1024)
def currencies_named(word: str) -> frozenset[str]:
    """Give the ISO codes that a word in lower case could mean, or none if it is no currency.

    A sign that is not listed here stands for itself, and so matches no code.

    >>> set(currencies_named("us$")), "CAD" in currencies_named("$"), set(currencies_named("k"))
    ({'USD'}, True, set())
    """
    word = word.rstrip(".")
    if word in _CODES:
        return frozenset(_CODES[word])
    sign = "".join(each for each in word if unicodedata.category(each) == "Sc")
    letters = word.strip(sign).upper()
    if not sign:
        return frozenset(currency_words().get(word, ()))
    if letters and not (letters.isalpha() and len(letters) <= 3):
        return frozenset()
    codes = [code for code in _CODES.get(sign, ()) if code.startswith(letters)]
    return frozenset(codes or [word])
