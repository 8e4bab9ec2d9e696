"""Reads the records of the release, and describes the present program in the same terms."""

import csv
import inspect
import json
import math
from pathlib import Path

import numpy as np

ANY = "<any>"  # stands in a record for a value that differs from run to run, such as a new run's file name
# These hold small differences of large numbers, which another processor's rounding moves further.
DIFFERENCES = ("sensitivity", "fitted", "fitted_std_error", "lock")


def record(name):
    return json.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def departures(now, then, rel=1e-6, at=""):
    """Where `now` does not give what `then` gave. It may have more keys."""
    if then == ANY:
        return []
    if isinstance(then, dict) and isinstance(now, dict):
        found = [f"{at}.{key} is lost" for key in then if key not in now]
        for key in filter(now.__contains__, then):
            found += departures(now[key], then[key], rel * (30 if key in DIFFERENCES else 1), f"{at}.{key}")
        return found
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return [each for n in range(len(then)) for each in departures(now[n], then[n], rel, f"{at}[{n}]")]
    if type(then) is float and type(now) in (int, float):
        # The floor is for values about zero, such as a blank or a fitted phase.
        same = math.isclose(now, then, rel_tol=rel, abs_tol=rel / 100)
    else:
        same = now == then and isinstance(now, bool) == isinstance(then, bool)
    return [] if same else [f"{at} is {now!r}, and was {then!r}"]


def replay(spincount, case):
    """Runs a recorded command, and lists how it departs from its record."""
    outcome = spincount(*case["command"].split(), "--json")
    assert outcome.status == case["status"], outcome.out + outcome.err
    printed = json.loads(json.dumps(outcome.results).replace(f"{Path.cwd()}/", ""))
    if (then := case["printed"])[:1] and then[0].get("matrix") == "unknown" and "run_file" in then[0]:
        return [each for pair in zip(printed, then, strict=True) for each in departures_under_wider_priors(*pair)]
    return departures(printed, then, case.get("rel", 1e-6))


def departures_under_wider_priors(now, then):
    """The release took T1 and T2 to be right to 20%, which pulled each fit by a little of its error bar."""
    fitted, errors = then["fitted"], then["fitted_std_error"]
    found = departures(now, then | {"fitted": dict.fromkeys(fitted, ANY), "fitted_std_error": ANY}, 0.02)
    found += departures(now["fitted_std_error"], errors, 0.15)
    found += [name for name in fitted if abs(now["fitted"][name] - fitted[name]) > 0.5 * errors[name]]
    return found + ["concentration_mM"] * (
        abs(now["concentration_mM"] - then["concentration_mM"]) > 0.1 * then["std_error_mM"]
    )


def digest(path):
    """Of each column of a table: how often each word occurs, or sums that change with any number or their order."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    digests = {}
    for name, cells in columns.items():
        try:
            values = np.array(cells, float)
        except ValueError:
            digests[name] = {word: cells.count(word) for word in sorted(set(cells))}
        else:
            ramp = np.arange(len(values)) / len(values)
            digests[name] = {"rows": len(values), "squares": float(values @ values), "ramp": float(values @ ramp)}
    return digests


def columns(path):
    return list(digest(path))


def keys(value, at=""):
    """The dotted path of every key in a JSON value. A list counts as its items."""
    if isinstance(value, list):
        return {path for item in value for path in keys(item, at)}
    if isinstance(value, dict):
        return {path for key in value for path in (at + key, *keys(value[key], f"{at}{key}."))}
    return set()


def schema_keys(schema, document, at="", inside=()):
    """The same for a JSON schema, whose references point into `document`."""
    if "$ref" in schema:
        if schema["$ref"] in inside:  # it holds others of its own kind
            return set()
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return schema_keys(target, document, at, (*inside, schema["$ref"]))
    found = set()
    for key, inner in schema.get("properties", {}).items():
        found |= {at + key, *schema_keys(inner, document, f"{at}{key}.", inside)}
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ()), schema.get("items")):
        found |= schema_keys(inner, document, at, inside) if inner else set()
    return found


def routes(openapi):
    """Each route's query parameters, and the keys of its request and of its reply, by status."""

    def body(part):
        return sorted(schema_keys(part.get("content", {}).get("application/json", {}).get("schema", {}), openapi))

    return {
        f"{method.upper()} {path}": {
            "query": [each["name"] for each in route.get("parameters", ()) if each["in"] == "query"],
            "request": body(route.get("requestBody", {})),
            **{status: body(reply) for status, reply in route["responses"].items() if status.startswith("2")},
        }
        for path, methods in openapi["paths"].items()
        for method, route in methods.items()
    }


def commands(command, name="spincount"):
    """Each command under a click command, with its flags and its arguments in order."""

    def describe(parameter):
        return {
            "takes_value": not getattr(parameter, "is_flag", False),
            "repeats": parameter.multiple or parameter.nargs == -1,
            "required": parameter.required,
        }

    options = [each for each in command.params if each.param_type_name == "option"]
    found = {
        name: {
            "flags": {flag: describe(each) for each in options for flag in (*each.opts, *each.secondary_opts)},
            "arguments": [describe(each) for each in command.params if each.param_type_name == "argument"],
        }
    }
    if hasattr(command, "list_commands"):
        context = command.context_class(command)
        for word in command.list_commands(context):
            found |= commands(command.get_command(context, word), f"{name} {word}")
    return found


def parameters(function):
    """The names that a call may give by position, in order, those that it may give by keyword, and those it must."""
    named = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    return {
        "positional": [each.name for each in named if each.kind != each.KEYWORD_ONLY],
        "keywords": [each.name for each in named if each.kind != each.POSITIONAL_ONLY],
        "required": [each.name for each in named if each.default is each.empty],
    }
