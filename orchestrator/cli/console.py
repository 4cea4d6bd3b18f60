"""How the commands print, show errors and warnings on one line, and choose their exit codes."""

import os
import sys
import traceback
import warnings
from textwrap import shorten
from typing import Any

import click

from orchestrator.cli.errors import InputError

FAILED = 1
BAD_INPUT = 2
SOME_FAILED = 3
INTERRUPTED = 130
EXIT_CODES = """\b
Exit codes:
  0    done
  1    the work failed, or left a data set without a model
  2    a mistake in the command, the sweep file, a table or the folder
  3    with run --strict: some model failed
  130  interrupted"""
_DEBUG = "orchestrator.debug"


def _remember_debug(context: click.Context, _: click.Parameter, given: bool) -> None:
    if given:
        context.meta[_DEBUG] = True


debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_remember_debug, help="Show an error's traceback."
)


def echo(text: object, err: bool = False, end: str = "\n") -> None:
    """Print with secrets hidden and control characters escaped, since messages quote users' files."""
    from orchestrator.results.redaction import redact

    shown = "".join(map(_escaped, redact(str(text))))
    # A pipe on Windows has a legacy code page, which lacks most of the world's letters.
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    click.echo(shown.encode(encoding, "backslashreplace").decode(encoding) + end, err=err, nl=False)


def _escaped(character: str) -> str:
    return character if character.isprintable() or character == "\n" else repr(character)[1:-1]


def echo_stderr(text: object) -> None:
    """Print a note or a warning. Standard output is only for the command's result."""
    echo(text, err=True)


class CommandGroup(click.Group):
    """Gives every command `--debug`, and turns its warnings and errors into one line each."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        super().add_command(debug_option(cmd), name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except click.UsageError as error:
            echo_stderr(f"Error: {error.format_message()} See {(error.ctx or ctx).command_path} -h.")
            ctx.exit(BAD_INPUT)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt as interrupt:
            echo_stderr(f"Interrupted. {interrupt}".strip())
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            # The reader, such as `head`, closed the pipe. Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(FAILED)
        except Exception as error:
            if ctx.meta.get(_DEBUG):
                sys.excepthook = _show_traceback
                raise
            ctx.exit(_show_error(error))


def _show_traceback(_: object, error: BaseException, __: object) -> None:
    echo_stderr("".join(traceback.format_exception(error)).rstrip())


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    echo_stderr(f"Warning: {shorten(str(message), 400)}")


def _show_error(error: Exception) -> int:
    """Print the error on one line, and return the exit code for it."""
    from orchestrator.results.storage import StorageError

    text = shorten(str(error), 2000)
    bad_input = isinstance(error, InputError | StorageError)
    if bad_input or isinstance(error, OSError):
        echo_stderr(f"Error: {text}")
    else:
        echo_stderr(f"Error: {type(error).__name__}: {text} (see --debug)")
    return BAD_INPUT if bad_input and not isinstance(error.__cause__, OSError) else FAILED
