"""Go, Rust, Maven and Bundler, where one tool does everything.

Building only warms the caches and may fail, since fixing the build can be the request.
"""

from retinue.domain.detection.files import Files, table
from retinue.domain.setup import Found

READ = ("Cargo.toml",)


def go(files: Files) -> Found | None:
    if not (sources := files.present("go.work", "go.mod")):
        return None
    # `./...` stops at the edge of a module.
    packages = "$(go list -m -f '{{.Dir}}/...')" if "go.work" in sources else "./..."
    # `-exec true` builds the tests and runs none of their code.
    prepare = f"go mod download && (go test -exec true {packages} || true)"
    return Found(prepare=prepare, verify=f"go test {packages}", sources=sources, only_warms=True)


def rust(files: Files) -> Found | None:
    if not (sources := files.present("Cargo.toml")):
        return None
    if files.present("pyproject.toml", "setup.py") and "pyo3" in table(files.toml("Cargo.toml"), "dependencies"):
        # An extension of Python is built by Python's install and tested through it.
        return None
    workspace = files.toml("Cargo.toml").get("workspace")
    whole = isinstance(workspace, dict) and "default-members" not in workspace
    test = "cargo test --workspace" if whole else "cargo test"
    return Found(prepare=f"cargo fetch && ({test} --no-run || true)", verify=test, sources=sources, only_warms=True)


def maven(files: Files) -> Found | None:
    if not (sources := files.present("pom.xml")):
        return None
    # Maven cannot download alone: modules that depend on each other resolve only as they are built.
    # Surefire fetches its runner only when it has classes to run, so it is given all of them and no method.
    no_test = "'-Dtest=*#noSuchTest' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
    prepare = f"mvn -B -q test {no_test} --fail-never"
    return Found(prepare=prepare, verify="mvn -B test", sources=sources, only_warms=True)


def bundler(files: Files) -> Found | None:
    if not (sources := files.present("Gemfile")):
        return None
    verify = None
    if files.matching(r"spec/.*_spec\.rb"):
        verify = "bundle exec rspec"
    elif files.matching(r"test/.*\.rb"):
        verify = "bin/rails test" if files.present("bin/rails") else "bundle exec rake test"
    return Found(prepare="bundle install", verify=verify, sources=sources)
