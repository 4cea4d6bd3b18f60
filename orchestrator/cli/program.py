"""What all commands have in common: errors and warnings on one line, and exit codes."""

import os
import sys
import warnings
from textwrap import shorten
from typing import Any

import click

from orchestrator.cli.errors import InputError

FAILED, BAD_INPUT, SOME_FAILED, INTERRUPTED = 1, 2, 3, 130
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
    """Print. Errors and warnings quote users' files, whose secrets and control characters must not show."""
    from orchestrator.results.redaction import redact

    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in redact(str(text)))
    # A pipe on Windows has a legacy code page, which lacks most of the world's letters.
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    click.echo(shown.encode(encoding, "backslashreplace").decode(encoding) + end, err=err, nl=False)


def echo_stderr(text: object) -> None:
    """Say something beside the command's result, which alone goes to standard output."""
    echo(text, err=True)


class CommandGroup(click.Group):
    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        super().add_command(debug_option(cmd), name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: echo_stderr(
                    f"Warning: {shorten(str(message), 400)}"
                )
                return super().invoke(ctx)
        except click.UsageError as error:
            click.echo(f"Error: {error.format_message()} See {(error.ctx or ctx).command_path} -h.", err=True)
            ctx.exit(BAD_INPUT)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt as interrupt:
            echo_stderr(f"Interrupted. {interrupt}".strip())
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            # The reader, such as `head`, has enough. Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(FAILED)
        except Exception as error:
            if ctx.meta.get(_DEBUG):
                raise
            ctx.exit(_explain(error))


def _explain(error: Exception) -> int:
    from orchestrator.results.storage import StorageError

    text, mistake = shorten(str(error), 2000), isinstance(error, (InputError, StorageError))
    foreseen = mistake or isinstance(error, OSError)
    echo_stderr(f"Error: {text}" if foreseen else f"Error: {type(error).__name__}: {text} (see --debug)")
    return BAD_INPUT if mistake and not isinstance(error.__cause__, OSError) else FAILED
