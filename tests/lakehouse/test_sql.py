"""Finding table names in SQL, and splitting a script into statements."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubunye_ci.core.sql import identifier
from ubunye_ci.project.scripts import statements
from ubunye_ci.workers.spark.table_names import TableNames


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a.b.c, @.x, @.* FROM @, (SELECT 1, s.t.u) v, @ w LEFT JOIN @ USING (x)",
        "select extract(year FROM a.b.c), x IS DISTINCT FROM a.b.c from /* a.b.c */ @ -- FROM a.b.c",
        "SELECT 'FROM a.b.c', \"FROM a.b.c\" FROM @ WHERE x LIKE a.b.c AND y IN (a.b.c) ORDER BY 1, a.b.c",
        "SELECT * FROM @ LATERAL VIEW explode(a.b.c) e AS x, y",
        "MERGE INTO @ t USING @ s ON t.a.b = s.a.b WHEN MATCHED THEN UPDATE SET t.a.b = 1, t.a.c = 2",
        "CREATE TABLE IF NOT EXISTS @ LIKE @",
        "INSERT OVERWRITE @ SELECT * FROM unity.a.b JOIN spark_catalog.a.b JOIN delta.`/a.b`",
        "DESCRIBE HISTORY @ LIMIT 1",
        "RESTORE TABLE @ TO VERSION AS OF 1",
        "OPTIMIZE @ ZORDER BY (a.b.c)",
        "SELECT * FROM IDENTIFIER('@') JOIN table_changes('@', 1)",
        "SHOW COLUMNS IN @",
    ],
)
@pytest.mark.parametrize("name", ["main.shop.orders", "`MAIN` . shop.`orders`"])
def test_only_table_names_are_translated(sql, name):
    translated = TableNames(real={"unity"}).sql(sql.replace("@", name))
    assert translated.replace("`x`", "x") == sql.replace("@", "main__shop.`orders`")


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE SCHEMA IF NOT EXISTS @",
        "use @",
        "USE DATABASE @",
        "SHOW TABLES IN @",
        "DROP SCHEMA @ CASCADE",
    ],
)
@pytest.mark.parametrize(("current", "name"), [(None, "main.shop"), ("main", "shop")])
def test_schemas_are_translated(sql, current, name):
    names = TableNames(real=(), current=current)
    assert names.sql(sql.replace("@", name)) == sql.replace("@", "main__shop")


PART = st.text("a_-0x5f", min_size=1, max_size=6)


@given(st.lists(st.tuples(PART, PART), min_size=2, max_size=40, unique=True))
def test_tables_in_different_catalogs_or_schemas_stay_apart(names):
    translated = [TableNames(real=()).schema(".".join(map(identifier, parts))) for parts in names]
    assert len(set(translated)) == len(names)
    assert all(name.replace("_", "").isalnum() for name in translated)


def test_a_script_is_split_where_spark_would_end_a_statement():
    block = "BEGIN\n  IF 1 = 1 THEN SELECT CASE WHEN true THEN 1 END; END IF;\nEND"
    script = f"-- one;\nSELECT ';', `;` /* ; */ , 1;;\n\n{block};\n"
    script += "SELECT 2\n-- COMMAND ----------\nSELECT 3 -- end"
    assert list(statements(script)) == [
        (2, "SELECT ';', `;` /* ; */ , 1"),
        (4, block),
        (7, "SELECT 2"),
        (9, "SELECT 3"),
    ]
