"""The `pagemill` command. Commands import server code inside their bodies, to keep help quick."""

import typer

app = typer.Typer(
    help="Turn PDFs and images into markdown.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    app(prog_name="pagemill")
