"""The `sgputils` command. Each module here adds commands, and imports their work only on use."""

import atexit
import gc
import importlib
import pkgutil
import signal
import sys

import typer

from sgputils.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Student Growth Percentiles, and how far they can be trusted."""


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def main() -> None:
    """Run the command line; what the user can fix becomes one message and exit status 1."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    # Collecting the scientific libraries' many objects would take a fifth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
