"""Lists of rows, newest first, that read one index whatever the statistics say."""

from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import array

Query: TypeAlias = sa.Select[*tuple[Any, ...]]


def newest_first(query: Query, table: sa.Table, before: int | None, **filters: Any) -> Query:
    """For the index on the filters that are set, and then `id`, which is below `before`.

    Given `column = value`, Postgres takes any index in the order of `id` to be as good as this one.
    In the plan that it keeps for a prepared statement, it then walks all rows for a rare value.
    Given `= ANY`, only this index has the order that is asked for.
    """
    for name, value in filters.items():
        if value:
            column = table.c[name]
            query = query.where(column == sa.any_(array([sa.literal(value, column.type)])))
            query = query.order_by(column.desc())
    if before is not None:
        query = query.where(table.c.id < before)
    return query.order_by(table.c.id.desc())
