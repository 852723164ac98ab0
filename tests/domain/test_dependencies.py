"""Which edits to a manifest ask for other packages."""

import pytest

from retinue.domain.dependencies import dependencies, may_list_dependencies

LOCK = '[[package]]\nname = "app"\nversion = "OWN"\n{}\n[[package]]\nname = "a"\nversion = "THEIRS"\nsource = {}'
MANIFESTS = {
    "pyproject.toml": '[project]\nversion = "OWN"\ndependencies = ["a==THEIRS"]\n[tool.ruff]\ntarget = "OWN"',
    "setup.py": 'setup(version="OWN", python_requires=">=OWN", install_requires=["a==THEIRS"])',
    "setup.cfg": "[metadata]\nversion = OWN\nclassifiers =\n  Topic :: OWN\n[options]\ninstall_requires = a==THEIRS",
    "package.json": '{"version": "OWN", "scripts": {"lint": "OWN"}, "devDependencies": {"a": "THEIRS"}}',
    "package-lock.json": '{"version": "OWN", "packages": {"": {"version": "OWN"}, "a": {"version": "THEIRS"}}}',
    "Cargo.toml": '[package]\nversion = "OWN"\n[dependencies.a]\nversion = "THEIRS"',
    "Cargo.lock": LOCK.format("", '"registry"'),
    "uv.lock": LOCK.format('source = {editable = "."}', '{registry = "index"}'),
}


@pytest.mark.parametrize("path", MANIFESTS)
def test_only_another_packages_version_counts(path):
    def wanted(own, theirs):
        return dependencies(path, MANIFESTS[path].replace("OWN", own).replace("THEIRS", theirs))

    assert wanted("2.0", "1.0") == wanted("1.0", "1.0") != wanted("1.0", "2.0")


@pytest.mark.parametrize("path", [*MANIFESTS, "go.mod"])
def test_any_edit_counts_in_what_is_not_understood(path):
    assert dependencies(path, "[broken") != dependencies(path, "[broken too") != dependencies(path, None)


def test_a_script_that_prepare_names_counts_and_a_tools_requirements_do_not():
    paths = [
        "install.sh",
        "other.sh",
        "docs/requirements.txt",
        "requirements-mypy.txt",
        "web/package.json",
        ".python-version",
    ]
    assert [may_list_dependencies(path, "./install.sh") for path in paths] == [True, False, False, False, True, True]
