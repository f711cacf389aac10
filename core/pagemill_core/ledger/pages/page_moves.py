"""Running a transition of pages. Its statement ends in `record_page_moves` or `end_readings`."""

from collections.abc import Sequence
from typing import Any

from pagemill_core.broker.messages import JobChanged, Ticket, stage_queue
from pagemill_core.postgres.database import Database, Row, Session


def move_pages(session: Session, statement: str, /, **values: Any) -> Sequence[Row]:
    """The statement returns the job's `public_id` and `stage`, or no row if no page moved."""
    if moved := session.rows(statement, **values):
        announce_move(session, moved)
    return moved


def announce_move(session: Session, moved: Sequence[Row]) -> None:
    session.announce(JobChanged(moved[0].public_id, is_final=False))
    if moved[-1].stage == "assemble":
        session.announce(Ticket(stage_queue("assemble")))


def move_all_pages(database: Database, statement: str, /, **values: Any) -> bool:
    """Repeats a statement that moves some pages, until it finds none. False if it never did."""
    has_moved = False
    with database.session() as session:
        while move_pages(session, statement, **values):
            has_moved = True
    return has_moved
