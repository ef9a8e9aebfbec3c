"""Remembering what Java names refer to.

For each part of a name such as `jvm.org.apache.spark.sql.functions.col`, py4j asks the JVM, which
searches every jar. pyspark does that for each column function, some 300 times in a small task.
"""

from __future__ import annotations

import re
from typing import Any

from py4j.java_gateway import JavaClass, JavaMember, JavaPackage, JVMView

# A name that is no class may become one when a jar is added, but not within these packages.
_ALWAYS_A_PACKAGE = re.compile(
    r"(org(\.apache(\.(spark|hadoop)(\.[a-z]+)*)?)?|(java|scala)(\.[a-z]+)*)"
)


def remember() -> None:
    for kind in (JVMView, JavaPackage, JavaClass):
        kind.__getattr__ = _remembering(kind.__getattr__)


def _remembering(look_up: Any) -> Any:
    def get(owner: Any, name: str) -> Any:
        found = look_up(owner, name)
        whole = vars(found).get("_fqn", "") if isinstance(found, JavaPackage) else ""
        # A static field is not kept, since its value may change.
        if _ALWAYS_A_PACKAGE.fullmatch(whole) or isinstance(found, JavaClass | JavaMember):
            vars(owner)[name] = found
        return found

    return get
