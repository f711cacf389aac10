"""docs/licences.md keeps up with what Pagemill installs."""

import re
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from pagemill_cli.stack.programs import PACKAGES

MANUAL = (Path(__file__).parents[2] / "docs/licences.md").read_text()
COPYLEFT = re.compile(r"GPL|MPL|SSPL")


def installed_with(name, extras, found):
    package = metadata.distribution(name)
    if found.setdefault((package.name, extras), package) is package:
        for need in map(Requirement, package.requires or ()):
            if not need.marker or any(need.marker.evaluate({"extra": e}) for e in ("", *extras)):
                installed_with(need.name, frozenset(need.extras), found)
    return found.values()


def declared_licence(package):
    facts = package.metadata
    return " ".join([facts.get("License-Expression", ""), *facts.get_all("Classifier", [])])


def test_every_wheel_that_declares_a_copyleft_licence_is_named():
    packages = installed_with("pagemill", frozenset({"tracing"}), {})
    names = {
        each.name.replace("_", "-") for each in packages if COPYLEFT.search(declared_licence(each))
    }
    assert "psycopg" in names
    assert {name for name in names if f"`{name}`" not in MANUAL} == set()


def test_every_server_of_the_local_stack_is_named_with_its_major_version():
    for name, major in (re.match(r"([a-z]+)\S* (\d+)", package).groups() for package in PACKAGES):
        assert f"| {name} {major} |" in MANUAL.lower()
