"""Writing a user's text into Spark SQL."""


def identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
