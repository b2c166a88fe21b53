"""Choose the language in which messages are made."""

from collections.abc import Iterator
from contextlib import contextmanager

from foldwise.core.catalogue import CHOSEN_LANGUAGE, DEFAULT_VARIABLE, current_language, languages
from foldwise.core.errors import user_error


@contextmanager
def speaking(language: str | None) -> Iterator[None]:
    """Inside the block, messages are in this language. None keeps the one in use."""
    _check(language)
    token = CHOSEN_LANGUAGE.set(language or CHOSEN_LANGUAGE.get())
    try:
        yield
    finally:
        CHOSEN_LANGUAGE.reset(token)


def speak_unless_chosen(language: str | None) -> None:
    """Use this language to the end of the enclosing `speaking` block, if that block named none."""
    if CHOSEN_LANGUAGE.get() is None:
        _check(language)
        CHOSEN_LANGUAGE.set(language)


def _check(language: str | None) -> None:
    wanted = current_language() if language is None else language
    if wanted not in languages():
        raise user_error(
            "no-such-language",
            "{source} cannot be {language!r}. Choose from {known:list}.",
            source=DEFAULT_VARIABLE if language is None else "--language",
            language=wanted,
            known=languages(),
        )
