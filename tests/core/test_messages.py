"""What every message in the source promises."""

import ast
import pickle
import re
from collections import defaultdict
from pathlib import Path
from string import Formatter

import pytest

import foldwise
from foldwise.core.messages import Message

TREES = {path: ast.parse(path.read_text("utf-8")) for path in Path(foldwise.__file__).parent.rglob("*.py")}


def calls(node, *names):
    return [
        each
        for each in ast.walk(node)
        if isinstance(each, ast.Call) and getattr(each.func, "id", "") in names
    ]


MESSAGES = [
    (f"{path.name}:{call.lineno}", call) for path, tree in TREES.items() for call in calls(tree, "Message")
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
