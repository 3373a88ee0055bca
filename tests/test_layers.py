"""The package's structure: which folder may import which, and what stays private."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

import fastem
from fastem.runtime.cache import COMPILED_FOLDERS

PACKAGE = Path(fastem.__file__).parent
# Each may import those before it.
LAYERS = [
    "errors",
    "core",
    "runtime",
    "routines",
    "model",
    "backends",
    "sources",
    "fitting",
    "inference",
    "plot",
    "estimators",
]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.name != "__init__.py"
}
every_module = pytest.mark.parametrize("module", MODULES)


def layer(module):
    return module.partition(".")[0]


def imported(module):
    """Each import, also those inside functions: the module, the name, and whether it is one of ours."""
    for node in ast.walk(MODULES[module]):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.Import):
                yield alias.name, "", False
            elif not node.level:
                yield node.module, alias.name, False
            else:
                origin = ".".join([*module.split(".")[: -node.level], *filter(None, [node.module])])
                whole = f"{origin}.{alias.name}".lstrip(".")
                yield whole if whole in MODULES else origin, alias.name, True


def ours(module):
    return {origin for origin, _, is_ours in imported(module) if is_ours}


@every_module
def test_imports_point_down(module):
    assert all(LAYERS.index(layer(origin)) <= LAYERS.index(layer(module)) for origin in ours(module))


def test_no_imports_go_in_a_circle():
    assert len(list(graphlib.TopologicalSorter({name: ours(name) for name in MODULES}).static_order())) == len(MODULES)


def test_only_the_estimators_choose_a_back_end():
    outside = [module for module in MODULES if layer(module) != "backends"]
    users = {module for module in outside for origin in ours(module) if origin.startswith("backends.cpu")}
    assert users == {"estimators.using", "estimators.precompiling"}


@every_module
def test_compiled_code_is_where_the_cache_looks(module):
    others = {origin for origin, _, is_ours in imported(module) if not is_ours}
    is_compiled = bool(ours(module) & {"runtime.pointers"}) or any(name.startswith("numba") for name in others)
    if is_compiled:
        assert {layer(name) for name in {module, *ours(module)}} <= set(COMPILED_FOLDERS)
    assert not (is_compiled and layer(module) == "core")


@every_module
def test_no_module_uses_anothers_private_members(module):
    assert not [name for _, name, is_ours in imported(module) if is_ours and name.startswith("_")]
    nodes = list(ast.walk(MODULES[module]))
    reads = [node for node in nodes if isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr)]
    own = {getattr(node, "name", None) or getattr(node, "id", None) for node in nodes}
    own |= {node.attr for node in reads if ast.unparse(node.value) in ("self", "cls", "super()")}
    of_python_and_dask = {"_getframe", "_current_frames", "_meta"}
    foreign = {node.attr for node in reads} - own - of_python_and_dask
    assert not foreign or module == "runtime.numba_internals"


@every_module
def test_private_names_of_numba_stand_in_one_file(module):
    found = re.search(r"numba\.(core|np|misc|cpython)|_nrt\b", ast.unparse(MODULES[module]))
    assert bool(found) == (module == "runtime.numba_internals")


@every_module
def test_every_module_and_class_has_a_sentence(module):
    nodes = [node for node in ast.walk(MODULES[module]) if isinstance(node, ast.Module | ast.ClassDef)]
    assert not [getattr(node, "name", module) for node in nodes if not ast.get_docstring(node)]
