"""How the files of ext/ may depend on one another, by their #include lines."""

import re
from graphlib import CycleError, TopologicalSorter

from support import ROOT

EXT = ROOT / "ext"
# From the bottom up. The entry point, flamegraph.c, is on top.
LAYERS = [
    *("base", "io", "model", "symbols", "view", "query", "formats", "render"),
    *("sqlite", "store", "functions", "flamegraph.c"),
]
SOURCES = {str(path.relative_to(EXT)): path.read_text() for path in sorted(EXT.rglob("*.[ch]"))}
INCLUDES = [
    (name, included)
    for name, text in SOURCES.items()
    for included in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE)
]
OWN_INCLUDES = [(name, included) for name, included in INCLUDES if included in SOURCES]


def layer(name):
    return LAYERS.index(name.split("/")[0])


def circle(includes):
    """Modules that include one another in a circle, or []. A module is x.c with x.h."""
    graph = TopologicalSorter()
    for name, included in includes:
        if name[:-2] != included[:-2]:
            graph.add(name[:-2], included[:-2])
    try:
        graph.prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_every_file_is_in_a_layer():
    assert {name.split("/")[0] for name in SOURCES} == set(LAYERS)


def test_headers_are_named_by_their_path_from_ext():
    """The other tests would not see one that is named from the including file's folder."""
    beside = [(name, it) for name, it in INCLUDES if ((EXT / name).parent / it).exists()]
    assert [(name, it) for name, it in beside if it not in SOURCES] == []


def test_includes_point_down():
    assert len(OWN_INCLUDES) > len(SOURCES)
    assert [(name, it) for name, it in OWN_INCLUDES if layer(it) > layer(name)] == []


def test_only_the_top_layers_know_sqlite():
    knowing = {name for name, text in SOURCES.items() if re.search(r"\bsqlite3|\bSQLITE_", text)}
    assert "flamegraph.c" in knowing
    assert {name for name in knowing if layer(name) < LAYERS.index("sqlite")} == set()


def test_a_circle_through_a_modules_two_files_is_found():
    chain = [("a.c", "a.h"), ("a.h", "b.h"), ("b.c", "c.h")]
    assert circle(chain) == []
    assert set(circle([*chain, ("c.c", "a.h")])) == {"a", "b", "c"}


def test_no_modules_form_a_circle():
    assert circle(OWN_INCLUDES) == []
