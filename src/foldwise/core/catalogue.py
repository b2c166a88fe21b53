"""The gettext catalogues, and which of them is in use."""

import os
from contextvars import ContextVar
from functools import cache
from gettext import NullTranslations, translation
from pathlib import Path

LOCALES = Path(__file__).with_name("locales")
SOURCE_LANGUAGE = "en"
DEFAULT_VARIABLE = "FOLDWISE_LANGUAGE"

# Threads that foldwise starts inherit it, and two fits that run at once do not share it.
CHOSEN_LANGUAGE: ContextVar[str | None] = ContextVar("language", default=None)


def languages() -> list[str]:
    return [SOURCE_LANGUAGE, *sorted(path.parents[1].name for path in LOCALES.glob("*/*/foldwise.mo"))]


def current_language() -> str:
    return CHOSEN_LANGUAGE.get() or os.environ.get(DEFAULT_VARIABLE) or SOURCE_LANGUAGE


def translate(code: str, template: str) -> str:
    """The key is the code with the English, so a template that has changed stays in English."""
    return _catalogue(current_language()).pgettext(code, template)


@cache
def _catalogue(language: str) -> NullTranslations:
    return translation("foldwise", LOCALES, [language], fallback=True)
