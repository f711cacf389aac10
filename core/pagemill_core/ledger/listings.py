"""Statements for a list of rows, newest first, that read one index whatever the statistics say."""

_TYPES = {"tenant_id": "bigint", "batch_id": "bigint", "status": "text", "reference": "text"}


def newest_first(*columns: str) -> str:
    """The end of a statement, from within its WHERE, for the index on `columns` and `id`.

    Each column is compared with the parameter of its name, and `id` with the nullable `:before`.

    Given `column = value`, Postgres takes any index in the order of `id` to be as good as this one.
    In the plan that it keeps for a prepared statement, it then walks all rows for a rare value.
    Given `= ANY`, only this index has the order that is asked for.
    """
    terms = [f"j.{column} = ANY(ARRAY[CAST(:{column} AS {_TYPES[column]})])" for column in columns]
    return f"""{" AND ".join(terms)} AND j.id < coalesce(CAST(:before AS bigint), {2**63 - 1})
        ORDER BY {", ".join(f"j.{column} DESC" for column in (*columns, "id"))} LIMIT :limit"""
