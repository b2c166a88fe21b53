"""Older formats, each rewritten as the next. This works on plain JSON, apart from every class."""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Any

Json = dict[str, Any]
_JSON_NODE = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "is_json": True}


def from_version_1(model: Json) -> Json:
    """Whatever version 2 added is left switched off, so the model predicts as it did."""
    target, predictor = model["target"], model["predictor"]
    link = "logit" if predictor["for_classes"] else "log" if target["log"] else "identity"
    members = [_member(member) for member in predictor["members"]]
    return model | {
        "exposure": None,
        "training_ranges": {},
        "intervals": None,
        "forward_in_time": False,
        "loss": None,
        "predictor": {
            "members": members,
            "link": link,
            "cut": predictor["cut"],
            "floor": False,
            "ceiling": None,
        },
    }


def _member(member: Json) -> Json:
    if "feed" not in member:
        terms = _terms(member["recipe"])
        return {"kind": "linear", "terms": terms, "coef": member["coef"], "intercept": member["intercept"]}
    feed = member["feed"]
    return {
        "kind": "estimator",
        "terms": feed["recipe"] and _terms(feed["recipe"]),
        "scale": feed["scale"],
        "slope": member["slope"],
        "shift": member["shift"],
        "logs": False,
    }


def _terms(recipe: Json) -> list[Json]:
    """Each level was a term of its own, and never part of a product. A category's levels stood together."""
    products = ([recipe["factors"][at] for at in term] for term in recipe["terms"])
    terms: list[Json] = []
    for category, run in groupby(products, _category):
        if category is None:
            terms += [{"kind": "product", "factors": list(map(_factor, factors))} for factors in run]
            continue
        levels = [factor for (factor,) in run]
        terms.append(
            {
                "kind": "indicators",
                "variable": category,
                "levels": [factor["level"] for factor in levels],
                "centres": [factor["centre"] for factor in levels],
                "unseen": [level for variable, level in recipe["unseen"] if variable == category],
            }
        )
    return terms


def _category(factors: list[Json]) -> int | None:
    return int(factors[0]["variable"]) if factors[0]["kind"] == "level" else None


def _factor(factor: Json) -> Json:
    return {key: factor[key] for key in ("kind", "variable", "centre")} | {"hold": None}


def from_version_2(model: Json) -> Json:
    target, promise = model["target"], model["promise"]
    # A model first saved in version 1 has no ranges. Its summaries for drift end at the same extremes.
    extremes = {
        name: [summary["edges"][0], summary["edges"][-1]]
        for name, summary in model["reference"]["columns"].items()
        if summary["kind"] == "number" and summary["edges"]
    }
    return model | {
        "target": target | {"column": _column(target["column"])},
        "columns": list(map(_column, model["columns"])),
        "exposure": _column(model["exposure"]),
        "promise": promise | {role: _column(promise[role]) for role in ("weight", "group")},
        "training_ranges": extremes | model["training_ranges"],
        "intervals": model["intervals"] and _intervals(model["intervals"]),
    }


def _intervals(intervals: Json) -> Json:
    """The spread knew no columns, and the only end of a scale was 0."""
    return {
        "spread": intervals["spread"] | {"steps": []},
        "levels": intervals["levels"],
        "multiples": intervals["multiples"],
        "least": 0.0 if intervals["never_negative"] else None,
        "most": None,
        "past_limits": False,
    }


def _column(column: Json | None) -> Json | None:
    """Every column now matches labels of either width, and reads a number among dates as a date."""
    return column and {key: column[key] for key in column if key not in ("fold_width", "numeric_dates")}


def node_from_version_2(node: Json) -> Json:
    """A node of a .skops archive's schema. An additive estimator held private classes, and now plain data."""
    if node.get("__module__") != "foldwise.estimators.additive" or "content" not in node:
        return node
    state = node["content"]["content"]
    if "_member" in state:
        fit = {name: _plain(state[name]) for name in ("_columns", "_inputs", "_member")}
        fit["_columns"] = fit["_columns"] and list(map(_column, fit["_columns"]))
        member = fit["_member"]
        fit["_member"] = {
            "terms": member["recipe"]["terms"],
            "coef": member["coef"],
            "intercept": member["intercept"],
        }
        for name, value in fit.items():
            state[name] = _JSON_NODE | {"content": json.dumps(value)}
    return node


def _plain(node: Json) -> Any:
    """The value of a node, with a dict in place of each object."""
    content = node.get("content", {})
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(content)
        case "TupleNode":
            return list(map(_plain, content))
        case "DictNode":
            return {name: _plain(each) for name, each in content.items()}
        case "ObjectNode":
            is_term = node["__class__"] in ("Curve", "Indicators", "Pair", "Product")
            return _plain(content) | ({"kind": node["__class__"].lower()} if is_term else {})
    return None  # Any other value was only cached.


MIGRATIONS: dict[int, Callable[[Json], Json]] = {1: from_version_1, 2: from_version_2}
