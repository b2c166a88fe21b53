"""Rules that keep the source easy to find one's way in."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import foldwise


def test_no_modules_import_one_another_in_a_circle():
    graph = grimp.build_graph("foldwise", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_a_class_name_has_one_meaning():
    sources = (path.read_text("utf-8") for path in Path(foldwise.__file__).parent.rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class ([A-Z]\w*)", source, re.M))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
