"""What every message in the source promises."""

import ast
import gettext
import pickle
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.pofile import read_po

import foldwise
from foldwise.core.catalogue import LOCALES, languages
from foldwise.core.language import speaking
from foldwise.core.messages import Message, in_english

TREES = {path: ast.parse(path.read_text("utf-8")) for path in Path(foldwise.__file__).parent.rglob("*.py")}


def calls(node, *names):
    return [
        each
        for each in ast.walk(node)
        if isinstance(each, ast.Call) and getattr(each.func, "id", "") in names
    ]


# `user_error` passes its own arguments on to `Message`.
MESSAGES = [
    (f"{path.name}:{call.lineno}", call)
    for path, tree in TREES.items()
    for call in calls(tree, "Message", "user_error")
    if ast.unparse(call) != "Message(code, template, **values)"
]


def test_codes_and_templates_are_literals():
    assert len(MESSAGES) > 100
    assert [at for at, call in MESSAGES if [type(each) for each in call.args] != [ast.Constant] * 2] == []


def test_a_code_has_one_template():
    templates = defaultdict(set)
    for _, call in MESSAGES:
        templates[call.args[0].value].add(call.args[1].value)
    assert {code: texts for code, texts in templates.items() if len(texts) > 1} == {}
    assert [code for code in templates if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code)] == []


def test_every_placeholder_is_given_a_value():
    def lacking(call):
        given = {each.arg for each in call.keywords}
        fields = {
            re.split(r"[.\[]", name)[0] for _, name, _, _ in Formatter().parse(call.args[1].value) if name
        }
        return None not in given and fields - given

    assert [at for at, call in MESSAGES if lacking(call)] == []


def test_no_message_is_made_on_import():
    def on_import(tree):
        later = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.Lambda)]
        return set(calls(tree, "Message")) - {call for each in later for call in calls(each, "Message")}

    assert [path.name for path, tree in TREES.items() if on_import(tree)] == []


def test_errors_and_findings_hold_no_bare_text():
    bare = [
        f"{path.name}:{call.lineno}"
        for path, tree in TREES.items()
        for call in calls(tree, "FoldwiseError", "NotApplicable", "Notice")
        if call.args and isinstance(call.args[0], ast.Constant | ast.JoinedStr | ast.BinOp)
    ]
    assert bare == []


@pytest.fixture(scope="module", params=languages()[1:])
def language(request):
    return request.param


@cache
def translations(language):
    """By code and English, those entries of the .po file that are ready for use."""
    with (LOCALES / language / "LC_MESSAGES" / "foldwise.po").open("rb") as file:
        entries = [each for each in read_po(file) if each.id and each.string and not each.fuzzy]
    return {(each.context, each.id): each.string for each in entries}


def placeholders(template):
    """Each language has its own nouns for a count, or writes the count alone."""
    fields = (field for field in Formatter().parse(template) if field[1] is not None)
    return {(name, conversion, "," if "|" in spec else spec) for _, name, spec, conversion in fields}


def test_every_message_has_a_translation_and_none_is_left_over(language):
    options = [call for tree in TREES.values() for call in calls(tree, "option")]
    keys = (call.args[:2] for call in (*options, *(call for _, call in MESSAGES)))
    wanted = {(code.value, text.value) for code, text in keys if isinstance(text, ast.Constant)}
    assert sorted(wanted ^ translations(language).keys()) == [], "Run `make translations`."


def test_a_translation_has_the_placeholders_and_flags_of_its_english(language):
    def flags(text):
        return set(re.findall(r"--[a-z][a-z0-9-]*", text))

    unlike = [
        code
        for (code, english), text in translations(language).items()
        if placeholders(english) != placeholders(text) or not flags(english) <= flags(text)
    ]
    assert unlike == []


def test_what_is_loaded_is_what_the_po_file_holds(language):
    loaded = gettext.translation("foldwise", LOCALES, [language])._catalog
    written = {f"{code}\x04{english}": text for (code, english), text in translations(language).items()}
    assert {key: text for key, text in loaded.items() if key} == written, "Run `make translations`."


def test_no_korean_particle_depends_on_a_value():
    # The right form follows from how the value is said, which cannot be known for a name in another script.
    particle = r"\}['\"`”]*(은|는|을|를|와|과|으로|로|가|나|라|랑|며|면|여|예요|였|이(?![고며면어었지므라]))"
    after_value = [code for (code, _), text in translations("ko").items() if re.search(particle, text)]
    assert after_value == []


def test_a_message_keeps_its_language_and_a_changed_template_stays_english():
    with speaking("ko"):
        inner = Message("cli-note", "Note: {message}", message="x")
        message = Message("cli-error", "Error: {problem}", problem=inner)
        assert Message("cli-error", "Fault: {problem}", problem="x") == "Fault: x"
    assert pickle.loads(pickle.dumps(message)) == message == "오류: 참고: x"
    assert in_english(message) == "Error: Note: x"


@pytest.mark.parametrize(
    ("count", "text"), [(1, "1 row of 'a', 'b' and 1 more"), (1_200, "1,200 rows of 'a', 'b' and 1 more")]
)
def test_a_message_is_its_text_and_keeps_its_values(count, text):
    message = Message("example", "{count:row|rows} of {names:list2}", count=count, names=["a", "b", "c"])
    copy = pickle.loads(pickle.dumps(message))
    assert copy == message == text
    assert (copy.code, copy.values["count"]) == ("example", count)


def test_braces_in_a_value_stay_text():
    assert Message("example", "{name}", name="{x:d}") == "{x:d}"
