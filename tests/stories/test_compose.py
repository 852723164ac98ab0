"""No container engine runs in CI. Compose itself reads the file, and the scripts run as plain processes."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
import yaml
from dotenv import dotenv_values
from sqlalchemy import make_url

from retinue.adapters import programs
from retinue.adapters.config import Home
from retinue.adapters.temporal.embedded import TUNING
from tests.servers import POSTGRES, Postgres, TemporalServer

ROOT = Path(__file__).parents[2]
COMPOSE = programs.Program("docker-compose", "docker-compose", "5.5.1", oldest=(5, 0))
JOBS = ("temporal-schema", "temporal-namespace")


def installed(program):
    return asyncio.run(programs._ensure(program, print))


def output(*command, **environment):
    environment = {"PATH": os.environ["PATH"]} | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "checkout/deploy")
    return Path(shutil.copy(ROOT / "docker-compose.yml", tmp_path / "checkout")).parent


@pytest.fixture
def services(checkout):
    (checkout / ".env").write_text("OPENAI_API_KEY=mine")
    output(checkout / "deploy/passwords.sh")
    return json.loads(output(installed(COMPOSE), "--project-directory", checkout, "config", "--format=json"))[
        "services"
    ]


def test_without_passwords_it_names_the_script_that_makes_them(checkout, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        output(installed(COMPOSE), "--project-directory", checkout, "config")
    assert "run deploy/passwords.sh" in capfd.readouterr().err


def test_passwords_are_random_private_kept_and_go_only_where_needed(checkout, services):
    made = dotenv_values(checkout / ".env")
    output(checkout / "deploy/passwords.sh")
    assert dotenv_values(checkout / ".env") == made
    assert (checkout / ".env").stat().st_mode & 0o777 == 0o600
    holders = {name: {each for each in services if value in json.dumps(services[each])} for name, value in made.items()}
    assert holders == {
        "OPENAI_API_KEY": {"api", "worker"},
        "RETINUE_API_TOKEN": {"api", "worker"},
        "RETINUE_DB_PASSWORD": {"postgres", "api", "worker"},
        "TEMPORAL_DB_PASSWORD": {"postgres", "temporal-schema", "temporal"},
        "POSTGRES_PASSWORD": {"postgres"},
    }


def test_the_fleet_is_on_loopback_checked_and_unprivileged(services):
    ports = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", ())}
    assert ports == {"api": "127.0.0.1", "temporal-ui": "127.0.0.1"}
    assert {name for name, service in services.items() if "healthcheck" not in service} == set(JOBS)
    for name, service in services.items():
        assert not {"privileged", "cap_add", "container_name"} & set(service)
        assert ("unconfined" in str(service.get("security_opt"))) == (name == "worker")
        for volume in service.get("volumes", ()):
            assert volume["source"] in ("postgres", "workers") or (
                volume["read_only"] and Path(volume["source"]).exists()
            )
    assert "\nUSER retinue\n" in (ROOT / "Dockerfile").read_text()
    assert services["temporal"]["environment"]["NUM_HISTORY_SHARDS"] == "512"


def test_the_shipped_settings_fit_the_services(services):
    settings, worker = Home(ROOT / "deploy/home").settings(), services["worker"]
    assert settings.temporal.address == services["temporal-namespace"]["environment"]["TEMPORAL_ADDRESS"]
    assert make_url(worker["environment"][settings.database.url_env]).host == "postgres"
    assert settings.telemetry.metrics.partition(":")[2] in worker["healthcheck"]["test"][-1]
    assert worker["stop_grace_period"] == "1m0s"
    assert settings.worker.drain_seconds < 60
    dynamic = yaml.safe_load((ROOT / "deploy/temporal-dynamic.yml").read_text())
    flags = {f"--dynamic-config-value={key}={json.dumps(values[0]['value'])}" for key, values in dynamic.items()}
    assert flags == {flag for flag in TUNING if "dynamic" in flag}


def test_each_role_gets_its_own_databases(services, tmp_path):
    with Postgres(tmp_path / "postgres") as postgres:
        # The test server's own superuser has the name that the script gives to Retinue.
        script = tmp_path / "databases.sql"
        script.write_text(re.sub(r"(ROLE|OWNER) retinue", r"\1 ours", (ROOT / "deploy/databases.sql").read_text()))
        psql = [installed(POSTGRES).with_name("psql"), "-v", "ON_ERROR_STOP=1", "-f", script, postgres.database()]
        output(*psql, **services["postgres"]["environment"])
        at = f"127.0.0.1:{postgres.port}"
        with psycopg.connect(f"postgresql://ours@{at}/retinue") as connection:
            connection.execute("CREATE TABLE tickets (id text)")
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            psycopg.connect(f"postgresql://temporal@{at}/retinue")


def test_the_namespace_job_can_be_repeated(tmp_path):
    cli, namespace = installed(programs.TEMPORAL), Home(ROOT / "deploy/home").settings().temporal.namespace
    with TemporalServer(tmp_path) as server:
        environment = {
            "PATH": f"{cli.parent}:{os.environ['PATH']}",
            "TEMPORAL_ADDRESS": server.address,
            "HOME": tmp_path,
        }
        for _ in range(2):
            output("sh", ROOT / "deploy/temporal-namespace.sh", **environment)
        described = output(cli, "operator", "namespace", "describe", "-n", namespace, "-o", "json", **environment)
    assert json.loads(described)["config"]["workflowExecutionRetentionTtl"] == f"{90 * 86400}s"


def test_replicas_take_a_home_each_and_a_new_one_takes_over_an_old_ones(tmp_path):
    shared = Path(shutil.copytree(ROOT / "deploy/home", tmp_path / "shared"))
    (shared / "presets").mkdir()
    (shared / "presets/writer.yml").write_text("instructions: Write.")
    (shared / "team.yml").write_text("policy: {}")
    (tmp_path / "workers").mkdir()
    (tmp_path / "retinue").write_text('#!/bin/sh\necho "$RETINUE_HOME"; exec cat')
    (tmp_path / "retinue").chmod(0o755)

    with ExitStack() as stack:

        def replica():
            environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": tmp_path, "RETINUE_HOME": tmp_path / "h"}
            streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(
                subprocess.Popen([ROOT / "deploy/entrypoint.sh", "worker"], env=environment, **streams)
            )
            return process, Home(process.stdout.readline().strip())

        (first, home), (_, other) = replica(), replica()
        assert home.path != other.path
        assert home.settings() == other.settings() == Home(shared).settings()
        assert "writer" in home.preset_ids()
        home.seed()
        home.write_team("policy: {rounds: 1}")
        assert sorted(path.name for path in shared.rglob("*.yml")) == ["retinue.yml", "team.yml", "writer.yml"]
        assert (shared / "team.yml").read_text() == "policy: {}"

        first.kill()
        first.wait()
        (shared / "presets/writer.yml").unlink()
        assert replica()[1].path == home.path
        assert "writer" not in home.preset_ids()
