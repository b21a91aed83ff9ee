"""The units that instruments state, and the factors between them."""

import re
import unicodedata

STANDARD_GRAVITY = 9.80665  # m/s²
_LENGTHS = {"m": 1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254, "ft": 0.3048}
_FACTORS: dict[str, dict[str, float]] = {
    "acceleration": {
        "g": STANDARD_GRAVITY,
        "gs": STANDARD_GRAVITY,
        "mg": STANDARD_GRAVITY / 1000,
        **{f"{length}/s2": factor for length, factor in _LENGTHS.items()},
    },
    "velocity": {"ips": 0.0254, **{f"{length}/s": factor for length, factor in _LENGTHS.items()}},
    "displacement": {"mil": 2.54e-5, "mils": 2.54e-5, "micron": 1e-6, **_LENGTHS},
    "voltage": {"v": 1, "volt": 1, "volts": 1, "mv": 1e-3, "uv": 1e-6},
    "pressure": {"pa": 1, "kpa": 1e3},
    "force": {"n": 1, "kn": 1e3, "lbf": 4.4482216},
    "rotation": {"rad/s": 1, "deg/s": 0.01745329, "rpm": 0.10471976},
    "raw counts": {"count": 1, "counts": 1, "lsb": 1},
    "frequency": {"hz": 1, "khz": 1e3, "cpm": 1 / 60},
    "time": {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600},
}
_KNOWN = {name: (kind, factor) for kind, own in _FACTORS.items() for name, factor in own.items()}
_SPELLINGS = [
    (r"[\s^*·'’()\[\]]", ""),  # noqa: RUF001
    (r"μ|micro(?=s)", "u"),
    (r"milli(?=s)", "m"),
    (r"nano(?=s)", "n"),
    (r"sec(ond)?s?", "s"),
    (r"(/s/s|/ss|s[-−]2|_s2)$", "/s2"),  # noqa: RUF001
    (r"s[-−]1$", "/s"),  # noqa: RUF001
]


def parse(unit: str) -> tuple[str, float] | None:
    """Return a unit's quantity and its size in SI units, or None for one that is not known."""
    name = unicodedata.normalize("NFKC", unit).casefold()
    for pattern, plain in _SPELLINGS:
        name = re.sub(pattern, plain, name)
    return _KNOWN.get(name)


def size(unit: str, quantity: str) -> float | None:
    """Return the size of `unit` in SI units, if it measures `quantity`."""
    found = parse(unit)
    return found[1] if found and found[0] == quantity else None


def split_name(text: str) -> tuple[str, str]:
    """Split a heading such as "x (m/s²)" or "x / g" into its name and its unit, if it has one."""
    for pattern in (r"(.*?)\s*[(\[](.+)[)\]]", r"(.+?)\s+(?:in|/)\s+(\S+)"):
        if (found := re.fullmatch(pattern, text)) and parse(found[2]):
            return found[1], found[2]
    return text, ""


def stated(name: str, unit: str) -> str:
    """Return `unit`, or else the one that ends a name such as `time_ms` or `accel_g`."""
    found = re.fullmatch(r".+?[_ ](m?m/s\S*|m_?s2|m?g|[munµμ]?s(?:ec\w*)?|k?hz)", name, re.I)
    return unit or (re.sub(r"(?i)m_?s2", "m/s2", found[1]) if found else "")
