"""Rules are declared once, in core/rules.py."""

import ast
import re
import subprocess
import sys

from support.tools import ROOT

from ubunye_ci.core.rules import GROUPS, RULES

TAKES_A_RULE = re.compile(r"Finding\.of|Fault|Problem|(.*\.)?_?(finding|note|warn|refusal)")
SOURCES = [p for p in (ROOT / "src").rglob("*.py") if p.parts[-2:] != ("core", "rules.py")]


def texts(node):
    return {n.value for n in ast.walk(node) if isinstance(n, ast.Constant)}


def rule_arguments(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and TAKES_A_RULE.fullmatch(ast.unparse(node.func)):
            yield from node.args[:1]
        elif isinstance(node, ast.keyword) and node.arg == "rule":
            yield node.value
        elif isinstance(node, ast.Assign) and re.search(
            r"\brule\)?$", ast.unparse(node.targets[0])
        ):
            yield node.value.elts[-1] if isinstance(node.value, ast.Tuple) else node.value


def choices(node):
    if isinstance(node, ast.IfExp):
        return choices(node.body) | choices(node.orelse)
    return {node.value} if isinstance(node, ast.Constant) else set()


def test_every_rule_that_is_used_is_declared_and_the_reverse():
    trees = [ast.parse(path.read_text()) for path in SOURCES]
    used = {text for tree in trees for node in rule_arguments(tree) for text in choices(node)}
    assert len(used) > 90
    assert {text for text in used if " " not in text} - RULES.keys() == set()
    assert RULES.keys() - set().union(*map(texts, trees)) == set()
    assert sum(map(len, GROUPS.values())) == len(RULES)


def test_the_manual_lists_every_rule_as_it_is_declared():
    assert subprocess.run([sys.executable, ROOT / "bin/generate", "--check"]).returncode == 0
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    assert [r.id for r in RULES.values() if f"| `{r.id}` | {r.severity} |" not in manual] == []
