"""The kinds of column, constraint and index that the tables are made of."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Column, Double, Integer

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)


def row_id() -> Column[int]:
    return Column("id", BigInteger, sa.Identity(always=True), primary_key=True)


def required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=sa.text(default) if default else None)


def owner(name: str, table: str, *, nullable: bool = False) -> Column[int]:
    key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return Column(name, BigInteger, key, nullable=nullable)


def moment(name: str) -> Column[datetime]:
    return Column(name, sa.DateTime(timezone=True))


def moment_now(name: str) -> Column[datetime]:
    return required(name, sa.DateTime(timezone=True), "now()")


def counter(name: str, kind: Any = Integer) -> Column[Any]:
    return required(name, kind, "0")


def usage_counters() -> list[Column[Any]]:
    return [
        counter("prompt_tokens", BigInteger),
        counter("completion_tokens", BigInteger),
        counter("inference_seconds", Double),
    ]


def checks(**rules: str) -> list[sa.CheckConstraint]:
    return [sa.CheckConstraint(rule, name=name) for name, rule in rules.items()]


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, postgresql_where=sa.text(where))
