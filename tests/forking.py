"""Running a micbench command in a process of its own, without paying for its imports each time."""

import contextlib
import multiprocessing
import os
import sys

SLOW_IMPORTS = [
    "micbench.lab",
    "micbench.cli.running",
    "micbench.cli.off",
    "micbench.rig.safety.emergency",
    "pyvisa_py",
    "wakepy",
]


def _command_line(arguments, environment, log, terminal, user):
    from micbench.cli import main

    os.environ.update(environment)
    os.chdir(log.parent)
    output = os.open(log, os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    if terminal:
        os.login_tty(os.open(terminal, os.O_RDWR))
    sys.stdout, sys.stderr = os.fdopen(1, "w", closefd=False), os.fdopen(2, "w", 1, closefd=False)
    if user:
        os.setuid(user)
    main(arguments)


@contextlib.contextmanager
def forked(log, *arguments, terminal=None, user=None, **environment):
    """It runs in the log's folder, and writes to the log unless it is given a terminal."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW_IMPORTS)
    job = [str(argument) for argument in arguments], os.environ | environment, log, terminal, user
    process = context.Process(target=_command_line, args=job)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def exit_status(process):
    process.join(60)
    return process.exitcode
