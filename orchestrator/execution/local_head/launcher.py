"""Stands in for a Python process that Ray starts: `python -IS launcher.py SOCKET python SCRIPT ARG...`.

It asks the fork server to run the script, and lives exactly as long as that fork, so that Ray can watch and
kill it as usual. It imports next to nothing, since its start is the price of every worker.
"""

import json
import marshal
import os
import socket
import sys

_CONTEXT = "--serialized-runtime-env-context="
# The runtime environment that Tune gives every trial, which no module reads when it is imported.
_SET_BY_TUNE = ("PL_DISABLE_FORK", "RAY_CHDIR_TO_TRIAL_DIR", "AWS_")


def main(server: str, command: list[str]) -> None:
    """Have `command` run as a fork, with this process's environment and standard streams."""
    contexts = [argument.removeprefix(_CONTEXT) for argument in command if argument.startswith(_CONTEXT)]
    context = json.loads(contexts[0]) if contexts else {}
    variables = context.pop("env_vars", {})
    interpreter = context.pop("py_executable", command[0])
    only_tune = all(name.startswith(_SET_BY_TUNE) for name in variables) and not any(context.values())
    if interpreter != command[0] or not only_tune:
        os.execv(command[0], command)  # The user's runtime environment must be in place before any import.
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(server)
        socket.send_fds(connection, [b"\0"], [0, 1, 2])
        connection.sendall(marshal.dumps((_script_and_arguments(command), os.environ | variables)))
        connection.recv(1)


def _script_and_arguments(command: list[str]) -> list[str]:
    """Drop the interpreter, its flags, and the script that would set up a runtime environment."""
    arguments = [argument for argument in command[1:] if not argument.startswith((_CONTEXT, "--language="))]
    while arguments[0].startswith("-") or arguments[0].endswith("setup_worker.py"):
        del arguments[0]
    return arguments


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
