"""`help()` is a reference: every public name has numpydoc, with an example that runs."""

import doctest
import inspect
import re
from collections.abc import Mapping
from pathlib import Path

import pytest
from matplotlib import pyplot

import fastem

PUBLIC = {f"plot.{name}": getattr(fastem.plot, name) for name in fastem.plot.__all__}
ATTRIBUTES = {}
for name in sorted(set(fastem.__all__) - {"plot"}):
    PUBLIC[name] = value = getattr(fastem, name)
    for member in dir(value) if inspect.isclass(value) and not issubclass(value, Exception) else ():
        if not member.startswith("_") and getattr(value, member) is not getattr(Mapping, member, None):
            (PUBLIC if callable(getattr(value, member)) else ATTRIBUTES)[f"{name}.{member}"] = getattr(value, member)


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", text, re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


def described(text, title):
    """The names that a section lists."""
    lines = re.findall(r"^([^\s:][^:\n]*)", section(text, title), re.MULTILINE)
    return [name.strip(" *") for line in lines for name in line.split(",")]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(section(inspect.getdoc(PUBLIC[name]), "Examples"), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    pyplot.close("all")
    assert attempted and not failed


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC if inspect.isroutine(PUBLIC[name]) or name.endswith("Mixture")]
)
def test_parameters_and_results_are_described(name):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    assert described(text, "Parameters") == [each for each in signature.parameters if each != "self"]
    assert section(text, "Returns") or signature.return_annotation is None


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attributes_are_described(name):
    owner, member = name.split(".")
    listed = [
        each for title in (owner, "GaussianMixture") for each in described(inspect.getdoc(PUBLIC[title]), "Attributes")
    ]
    assert member in listed and ATTRIBUTES[name].__doc__


def test_the_manual_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    assert not [name for name in {*PUBLIC, *ATTRIBUTES} if not re.search(rf"[`.]{name.split('.')[-1]}\b", page)]
