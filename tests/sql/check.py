"""Checks the SQL that redotap sends. Its argument is a file of JSON arrays of statements, one array a line.

1. Debezium's PL/SQL grammar must parse every statement as it is, PL/SQL blocks and ALTER SESSION included.
2. sqlglot's Oracle dialect must parse every query. It knows neither of those other two kinds.
3. Each column that a query takes from one of Oracle's views must be a column of the real view.
4. Each statement that begins in the source code must be among those collected.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import sqlglot
from sqlglot import exp

HERE = Path(__file__).parent
ROOT = HERE.parent.parent

# Valid Oracle that sqlglot does not know, and the nearest that it does.
RESPELLINGS = [
    (r"(?<=[ (]):(\d+)", r":b\1"),
    (r", ROLLBACK,", r', "ROLLBACK",'),
    (r'XMLSERIALIZE\(CONTENT ("[^"]+") AS CLOB\)', r"CAST(\1 AS CLOB)"),
]
PSEUDOCOLUMNS = {"DBTIMEZONE", "SYSDATE", "SYSTIMESTAMP"}

# Each must be refused, or a check has stopped working.
WRONG_GRAMMAR = ["SELECT 1 FROM DUAL D AS OF SCN 4", "BEGIN P(A => ); END;", "ALTER SESSION SET A = 1, B"]
WRONG_QUERIES = [
    "SELECT (1 FROM DUAL",
    "SELECT XIDSLT FROM V$TRANSACTION",
    "SELECT F.SEQUENCE# FROM V$LOG L JOIN V$LOGFILE F ON F.GROUP# = L.GROUP#",
    "SELECT STATUS FROM V$LOG L JOIN V$LOGFILE F ON F.GROUP# = L.GROUP#",
    "SELECT 1 FROM V$LOGS",
]


def read_views() -> dict[str, set[str]]:
    views: dict[str, set[str]] = {}
    for block in re.split(r"\n(?=\S)", (ROOT / "tests/sim/src/views/columns.txt").read_text()):
        name, *columns = block.splitlines()
        views[name] = views[name.replace("ALL_", "DBA_")] = {column.split()[0] for column in columns}
    return views


def grammar_faults(statements: list[str]) -> list[str]:
    command = ["java", "-XX:TieredStopAtLevel=1", str(HERE / "Parse.java")]
    lines = "".join(statement.replace("\n", " ") + "\n" for statement in statements)
    return subprocess.run(command, input=lines, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout.splitlines()


def query_faults(statement: str, views: dict[str, set[str]]) -> Iterator[str]:
    for pattern, spelling in RESPELLINGS:
        statement = re.sub(pattern, spelling, statement)
    try:
        query = sqlglot.parse_one(statement, dialect="oracle")
    except sqlglot.errors.SqlglotError as error:
        yield f"sqlglot: {str(error).splitlines()[0]}"
        return
    if not isinstance(query, exp.Query):
        yield f"sqlglot takes it for a {type(query).__name__}"
    # Users' tables and their columns are always quoted.
    tables = {table.alias_or_name: table.name for table in query.find_all(exp.Table) if not table.this.quoted}
    yield from (f"there is no view {name}" for name in tables.values() if name not in views)
    for column in query.find_all(exp.Column) if tables else []:
        candidates = [name for alias, name in tables.items() if column.table in ("", alias)]
        holders = [name for name in candidates if column.name in views.get(name, ())]
        if len(holders) != 1 and column.name not in PSEUDOCOLUMNS:
            yield f"{column.name} is a column of {len(holders)} of {candidates}"


def unreached(statements: list[str]) -> Iterator[str]:
    """The beginnings of string literals in src/ that look like SQL and were never sent."""
    for path in sorted(ROOT.glob("src/**/*.rs")):
        code = path.read_text().split("#[cfg(test)]")[0]
        for literal in re.findall(r'"((?:SELECT|BEGIN SYS|DECLARE|ALTER SESSION SET NLS)[^"]*)"', code):
            parts = re.split(r"\{[^}]*\}", re.sub(r"\\\n\s*", "", literal))
            pattern = re.compile(".*".join(map(re.escape, parts)))
            if literal != "SELECT" and not any(pattern.search(statement) for statement in statements):
                yield f"{path.relative_to(ROOT)}: no test sends {literal}"


def main() -> None:
    sent = {statement for line in Path(sys.argv[1]).read_text().splitlines() for statement in json.loads(line)}
    # One of those that differ only in an SCN will do.
    statements = sorted({re.sub(r"SCN \d+", "SCN", statement): statement for statement in sorted(sent)}.values())
    queries, views = [statement for statement in statements if statement.startswith("SELECT")], read_views()

    verdicts = dict(zip(WRONG_GRAMMAR + statements, grammar_faults(WRONG_GRAMMAR + statements), strict=True))
    faults = [f"not refused: {wrong}" for wrong in WRONG_GRAMMAR if not verdicts[wrong]]
    faults += [f"not refused: {wrong}" for wrong in WRONG_QUERIES if not any(query_faults(wrong, views))]
    faults += [f"{verdicts[statement]}\n  {statement}" for statement in statements if verdicts[statement]]
    faults += [f"{fault}\n  {query}" for query in queries for fault in query_faults(query, views)]
    faults += unreached(statements)
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(statements)} statements parse, and the {len(queries)} queries among them name only real view columns")


if __name__ == "__main__":
    main()
