"""Bring each catalogue up to date with the source's messages, compile it, and list what is left to translate.

To start a catalogue, name its language: `python scripts/translations.py de`.
The `pybabel` command is not used, since it takes "95% interval" for a %-placeholder and refuses to compile.
"""

import sys
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

SOURCE = Path(__file__).parents[1] / "src" / "foldwise"
LOCALES = SOURCE / "core" / "locales"
# The first argument of these calls is the entry's context, and the second its English.
KEYWORDS = dict.fromkeys(("Message", "user_error", "option"), ((1, "c"), 2))


def update(path: Path, language: str, messages: list[tuple[str, str]]) -> Catalog:
    """A translation whose English has changed is kept, but marked fuzzy, which leaves it uncompiled."""
    catalog = Catalog(language, project="foldwise", fuzzy=False)
    if path.exists():
        with path.open("rb") as file:
            catalog = read_po(file)
    old = {(entry.context, entry.id): entry for entry in catalog if entry.id}
    current = set(messages)
    outdated = {code: entry for (code, english), entry in old.items() if (code, english) not in current}
    for code, english in old:
        catalog.delete(english, code)
    for code, english in messages:
        earlier = old.get((code, english)) or outdated.get(code)
        entry = catalog.add(english, earlier.string if earlier else "", context=code)
        entry.flags = {"fuzzy"} if earlier and (earlier.fuzzy or earlier.id != english) else set()
    return catalog


def main(new_languages: list[str]) -> None:
    found = extract_from_dir(SOURCE, keywords=KEYWORDS)
    messages = list(dict.fromkeys((code, english) for _, _, english, _, code in found))
    for language in sorted({*new_languages, *(folder.name for folder in LOCALES.iterdir())}):
        path = LOCALES / language / "LC_MESSAGES" / "foldwise.po"
        catalog = update(path, language, messages)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as text, path.with_suffix(".mo").open("wb") as compiled:
            write_po(text, catalog, width=110)
            write_mo(compiled, catalog)
        left = [entry.context for entry in catalog if entry.id and (entry.fuzzy or not entry.string)]
        print(f"{language}: {len(left)} of {len(messages)} messages to translate", *left, sep="\n  ")


if __name__ == "__main__":
    main(sys.argv[1:])
