"""No command, flag, key, route or Python name of the release goes. More may come."""

import json
import pkgutil
import re
import shutil

import httpx
import pytest
import typer

from firmware_bridge import Rig, load_rig
from sim import Sample, load_sample
from tests.released.records import columns, commands, keys, parameters, record, routes, schema_keys

SURFACE = record("surface.json")


def lost(then, now):
    return sorted(set(then) - set(now))


@pytest.fixture(scope="module")
def tree():
    from controller.cli import app

    return commands(typer.main.get_command(app))


@pytest.mark.parametrize("name", SURFACE["commands"])
def test_a_command_takes_what_it_took(tree, name):
    then, now = SURFACE["commands"][name], tree[name]
    assert lost(then["flags"], now["flags"]) == []
    assert len(now["arguments"]) >= len(then["arguments"])
    before, after = (each["flags"] | dict(enumerate(each["arguments"])) for each in (then, now))
    for key, parameter in after.items():
        old = before.get(key)
        assert not parameter["required"] or (old and old["required"]), f"{key} is newly required"
        if old:
            assert parameter["takes_value"] == old["takes_value"], key
            assert parameter["repeats"] or not old["repeats"], key


# `reproduce` has no example, as it takes over a minute.
@pytest.mark.parametrize("name", [name for name, command in SURFACE["json"].items() if command["examples"]])
def test_a_command_prints_its_keys(spincount, lab, name):
    printed = set()
    for example in SURFACE["json"][name]["examples"]:
        outcome = spincount(*example.split(), "--json")
        assert outcome.out, outcome.err
        printed |= keys(outcome.results)
    assert lost(SURFACE["json"][name]["keys"], printed) == []


@pytest.mark.parametrize("example", SURFACE["columns"])
def test_a_table_starts_with_its_columns(spincount, lab, example):
    assert spincount(*example.split(), "table.csv").status == 0
    then = SURFACE["columns"][example]
    assert columns("table.csv")[: len(then)] == then


@pytest.mark.parametrize(("kind", "model", "load"), [("rig", Rig, load_rig), ("sample", Sample, load_sample)])
def test_rigs_and_samples_keep_their_keys_and_presets(kind, model, load):
    schema = model.model_json_schema()
    assert lost(SURFACE[kind]["keys"], schema_keys(schema, schema)) == []
    assert [load(name).name for name in SURFACE[kind]["presets"]] == SURFACE[kind]["presets"]


def test_the_simulator_takes_each_truth_key(spincount):
    pairs = [word for key, value in SURFACE["truth"].items() for word in ("--truth", f"{key}={value}")]
    outcome = spincount("measure", "--seconds", 0.1, "--seed", 1, *pairs)
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize("name", SURFACE["python"])
def test_a_python_name_takes_the_calls_that_it_took(name):
    found, then = pkgutil.resolve_name(name), SURFACE["python"][name]
    if "keywords" in then:
        now = parameters(found)
        assert now["positional"][: len(then["positional"])] == then["positional"]
        assert lost(then["keywords"], now["keywords"]) == []
        assert lost(now["required"], then["required"]) == []
    assert lost(then.get("attributes", ()), [*dir(found), *getattr(found, "model_fields", ())]) == []
    assert all(issubclass(found, pkgutil.resolve_name(base)) for base in then.get("bases", ()))
    if "value" in then:
        assert list(found) == then["value"]


@pytest.mark.parametrize("name", SURFACE["gymnasium"])
def test_a_gymnasium_task_takes_its_arguments_and_keeps_its_spaces(name):
    import gymnasium

    import policies.training.gym  # noqa: F401

    then = SURFACE["gymnasium"][name]
    with gymnasium.make(name, **then["make"]) as one:
        assert [str(one.observation_space), str(one.action_space)] == then["spaces"]
        assert one.reset(seed=0)[0].shape == (len(one.unwrapped.scales),)
    many = gymnasium.make_vec(name, 2, **then["make_vec"])
    assert many.reset(seed=0)[0].shape == (2, *one.observation_space.shape)


def test_the_daemon_keeps_its_routes_keys_and_metrics(launch, lab, home):
    shutil.copytree("runs", home / "runs")
    daemon = launch("serve", "--port", 0, "--flat-out", "--seed", 1, "--regulator", "none")
    url = next(found[0] for line in daemon.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
    headers = {"Authorization": f"Bearer {(home / 'token').read_text().strip()}"}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
        now = routes(http.get("/openapi.json").json())
        assert lost(keys(SURFACE["routes"]), keys(now)) == []
        for route, parts in SURFACE["routes"].items():
            for part, names in parts.items():
                assert lost(names, now[route][part]) == [], f"{route}: {part}"

        assert http.get("/runs/killed").content == (lab / "runs/killed.h5").read_bytes()
        job = http.post("/measurements", json={"method": "fastest", "seconds": 0.5}).raise_for_status().json()
        with http.stream("GET", "/stream") as stream:
            for line in stream.iter_lines():
                state = http.get(f"/measurements/{job['id']}").json()["state"]
                event = json.loads(line.removeprefix("data:")) if line.startswith("data:") else None
                if event and event["status"]["state"] != "measuring" and state not in ("waiting", "running"):
                    break
        assert state == "done"
        for route, names in SURFACE["replies"].items():
            assert lost(names, keys(http.request(*route.split()).json())) == [], route
        metrics = re.findall(r"^spincount_\S+", http.get("/metrics").text, re.MULTILINE)
        assert lost(SURFACE["metrics"], metrics) == []
    daemon.terminate()
    daemon.wait()
