"""Finds fonts for names in any script, so that no figure shows boxes."""

from contextlib import suppress

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

STANDARD = "DejaVu Sans"


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The families that draw a text, and the characters that no font on this machine has."""
    families, missing = [STANDARD], {sign for sign in text if not sign.isspace()}
    missing -= _drawn_by(FT2Font(font_manager.findfont(STANDARD)), missing)
    for path in sorted(font_manager.findSystemFonts()) if missing else ():
        with suppress(RuntimeError, OSError, NotImplementedError):  # such as a bitmap font
            font = FT2Font(path)
            if font.scalable and "Last" not in font.family_name and _drawn_by(font, missing):
                font_manager.fontManager.addfont(path)  # its cache may be older than the font
                families.append(font.family_name)
                missing -= _drawn_by(font, missing)
    return families, missing


def _drawn_by(font: FT2Font, signs: set[str]) -> set[str]:
    return {sign for sign in signs if font.get_char_index(ord(sign))}
