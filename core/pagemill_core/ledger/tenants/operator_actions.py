"""What an operator changes from the command line. It waits here for a coordinator's audit log."""

from pydantic_core import to_jsonable_python

from pagemill_core.logs import audit
from pagemill_core.postgres.database import Database, Session


def record_action(session: Session, action: str, **facts: object) -> None:
    """In the transaction that makes the change."""
    noted = to_jsonable_python({"action": action, **facts})
    session.rows("INSERT INTO operator_actions (facts) VALUES (:facts)", facts=noted)


def log_operator_actions(database: Database) -> None:
    """A crash between the two steps repeats a line, and loses none."""
    for action in database.rows("SELECT * FROM operator_actions ORDER BY id LIMIT 1000"):
        audit(**action.facts, by="operator", at=to_jsonable_python(action.at))
        database.rows("DELETE FROM operator_actions WHERE id = :id", id=action.id)
