"""Azure Pipelines' template expansion, simulated. Whatever it does not know is an error."""

import re

import yaml

_EXPRESSION = re.compile(r"\$\{\{ (.+?) \}\}")
_TYPES = {"string": str, "number": int, "stepList": list, "object": dict | list}


def expand(text, action, given=None, folder=None):
    """The pipeline with every template and expression replaced. `action` is this project."""
    document, given = yaml.safe_load(text), given or {}
    declared = {entry["name"]: entry for entry in document.pop("parameters", [])}
    assert given.keys() <= declared.keys(), (
        f"Unexpected parameter: {given.keys() - declared.keys()}"
    )
    values = {}
    for name, entry in declared.items():
        value = given.get(name, entry["default"])
        if entry["type"] == "string" and not isinstance(value, dict | list):
            value = str(value)  # so true becomes True
        assert isinstance(value, _TYPES[entry["type"]]), f"{name} is not a {entry['type']}"
        values[name] = value

    def evaluate(expression):
        if found := re.fullmatch(r"gt\((.+), (\d+)\)", expression):
            return evaluate(found[1]) > int(found[2])
        found = re.fullmatch(r"parameters(?:\.(\w+)|\['([\w-]+)'\])", expression)
        return values[found[1] or found[2]]

    def walk(node):
        if isinstance(node, str):
            whole = _EXPRESSION.fullmatch(node)
            if whole and "}}" not in whole[1]:
                return evaluate(whole[1])
            return _EXPRESSION.sub(lambda found: str(evaluate(found[1])), node)
        if isinstance(node, list):
            return [item for entry in map(walk, node) for item in spliced(entry)]
        if not isinstance(node, dict):
            return node
        mapping = {}
        for key, value in node.items():
            if not (found := _EXPRESSION.fullmatch(key)):
                mapping[key] = walk(value)
            elif found[1] == "insert" or evaluate(found[1].removeprefix("if ")):
                mapping |= walk(value)
        return mapping

    def spliced(entry):
        if not (isinstance(entry, dict) and "template" in entry):
            return entry if isinstance(entry, list) else [entry]
        path, _, alias = entry["template"].partition("@")
        if alias:
            assert alias in [r["repository"] for r in document["resources"]["repositories"]]
        file = (action if alias else folder) / path
        (items,) = expand(file.read_text(), action, entry.get("parameters"), file.parent).values()
        return items

    return walk(document)
