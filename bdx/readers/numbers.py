"""A single number as people write it in a header or a manifest."""

import re

from bdx.core.errors import BdxError


def positive(text: str, mark: str | None = "") -> float:
    """Return a number that is not negative, written with any decimal mark and any grouping.

    `mark` settles forms such as 25,600: the file's decimal mark, None if they hold decimals, or ""
    if that is not known.
    """
    digits = re.sub(r"[\s']", "", text)
    if mark is not None and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        separator = digits[-4]
        if mark not in (".", separator):
            raise BdxError(
                f"{text!r} may have decimals or a thousands separator. Write it without "
                "separators, as in 12000."
            )
        if separator != mark:
            digits = digits.replace(",", "")
    elif re.fullmatch(r"\d{1,3}([.,])\d{3}(\1\d{3})+", digits):
        digits = re.sub(r"[.,]", "", digits)
    elif re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+", digits):
        digits = re.sub(r"[.,](?=.*[.,])", "", digits)
    if not re.fullmatch(r"\d{1,30}([.,]\d*)?(e[+-]?0?\d{1,2})?", digits, re.I):
        raise BdxError(f"{text!r} is no positive number. Write it as in 12000.")
    return float(digits.replace(",", "."))
