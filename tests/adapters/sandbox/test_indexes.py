import os
import subprocess
import sys
import zipfile

import pytest

from retinue.adapters.sandbox.indexes import package_indexes

in_a_new_process = package_indexes.__wrapped__


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def install(folder, name, script):
    write(folder / name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def beyond_python(folder):
    return in_a_new_process(str(folder))[2:]


def test_python_needs_no_client(tmp_path):
    assert len(in_a_new_process(str(tmp_path / "nothing"))) == 2


def test_go_and_rubygems_say_where_their_indexes_are(tmp_path):
    install(tmp_path, "go", "echo https://modules.example,direct; echo sums.example")
    install(tmp_path, "gem", "echo '*** CURRENT SOURCES ***'; echo https://gems.example/")

    assert beyond_python(tmp_path) == ("modules.example", "sums.example", "gems.example", "*.gems.example")


@pytest.mark.parametrize("libraries", ["lib/npm/node_modules", "lib"])
def test_npm_is_asked_without_the_users_settings_and_also_knows_yarns_host(tmp_path, libraries):
    registry = 'test -e "$HOME/.npmrc" || echo https://packages.example/'
    install(tmp_path, "npm", f'if [ "$1" = config ]; then {registry}; else echo npm@1.0 {tmp_path}/lib/npm; fi')
    write(tmp_path / libraries / "@npmcli/arborist/lib/shrinkwrap.js", r"const yarnRegRe = /^https?:\/\/y\.example\//")

    assert beyond_python(tmp_path) == ("packages.example", "y.example")


@pytest.mark.parametrize(("index", "opened"), [("list.rust.example", ("*.rust.example",)), ("rust.example", ())])
def test_cargo_is_found_behind_rustups_proxy_and_opens_only_its_own_domain(tmp_path, monkeypatch, index, opened):
    monkeypatch.setenv("RUSTUP_HOME", str(tmp_path / "rustup"))
    install(tmp_path, "cargo", "exit 1")
    install(tmp_path, "rustc", 'echo "$RUSTUP_HOME/stable"')
    install(tmp_path / "rustup/stable/bin", "cargo", f"# https://docs.example/ sparse+https://{index}/")

    assert beyond_python(tmp_path) == opened


def test_maven_names_its_repositories_in_the_files_that_it_ships(tmp_path):
    install(tmp_path, "mvn", f"echo Maven home: {tmp_path}")
    mirrors = "<url>https://m.example</url><url>http://nexus.example:8081/all</url><url>http://0.0.0.0/</url>"
    write(tmp_path / "conf/settings.xml", f"<!--\n<url>https://sample.example/</url> -->{mirrors}")
    write(tmp_path / "lib/maven-model-builder-0.jar", "damaged")
    with zipfile.ZipFile(tmp_path / "lib/maven-model-builder-3.jar", "w") as jar:
        pom = '<project xmlns="https://schema.example/"><url>https://jars.example/all</url></project>'
        jar.writestr("org/apache/maven/model/pom-4.0.0.xml", pom)

    assert beyond_python(tmp_path) == ("m.example", "nexus.example", "jars.example")


def test_a_client_is_asked_again_only_once_it_has_changed(tmp_path):
    install(tmp_path, "go", f"echo >> {tmp_path}/asked; echo old.example")
    assert beyond_python(tmp_path) == beyond_python(tmp_path) == ("old.example",)
    assert (tmp_path / "asked").read_text() == "\n"

    install(tmp_path, "go", "echo new.example")
    os.utime(tmp_path / "go", (1, 1))
    assert beyond_python(tmp_path) == ("new.example",)


def test_a_client_that_gave_no_answer_is_asked_again(tmp_path):
    install(tmp_path, "go", f"test -e {tmp_path}/ready && echo modules.example")
    assert beyond_python(tmp_path) == ()

    (tmp_path / "ready").touch()
    assert beyond_python(tmp_path) == ("modules.example",)


def test_a_warm_call_does_not_import_pip(tmp_path):
    in_a_new_process(str(tmp_path))
    code = f"import sys, {package_indexes.__module__} as m; m.package_indexes(''); sys.exit('pip' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("damage", [lambda _: "{", lambda _: "[]", lambda kept: kept.replace("modules.example", "*")])
def test_a_damaged_cache_is_ignored(tmp_path, cache, damage):
    install(tmp_path, "go", "echo modules.example")
    beyond_python(tmp_path)
    write(cache / "indexes.json", damage((cache / "indexes.json").read_text()))

    assert beyond_python(tmp_path) == ("modules.example",)


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, cache):
    cache.touch()
    install(tmp_path, "go", "echo modules.example")

    assert beyond_python(tmp_path) == ("modules.example",)


def test_a_client_in_the_working_folder_is_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install(tmp_path / "bin", "go", "echo modules.example")

    assert beyond_python("bin") == ()
