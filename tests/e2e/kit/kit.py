"""For the suites that the end-to-end tests run. It is copied beside them."""

import ctypes
import os
import socket

native = ctypes.CDLL(os.environ["KIT_LIBRARY"])
native_holding_gil = ctypes.PyDLL(os.environ["KIT_LIBRARY"])


def meet():
    """Tell the outer test that this process has got here, and wait until it lets go."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("\0" + os.environ["KIT_MEETING"])
        connection.recv(1)


def first_time(name):
    """True once for each name, across all the processes and runs of a project."""
    try:
        os.close(os.open(os.path.join(os.environ["KIT_PROJECT"], name), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def note(text):
    """Leave a line for `project.notes()`."""
    with open(os.path.join(os.environ["KIT_PROJECT"], ".notes"), "a") as notes:
        notes.write(f"{os.getpid()} {text}\n")
