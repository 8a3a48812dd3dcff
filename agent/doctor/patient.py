"""For `torchdog doctor`: waits to have its stacks read, then aborts when it is told to."""

import os
import signal
import time


def wait_for_the_doctor() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os.abort())
    print("torchdog-ready", flush=True)
    time.sleep(600)


wait_for_the_doctor()
