"""Starts the tensortap program."""

import os
import signal
import sys

from tensortap._places import PROGRAM, packaged_qnn


def main() -> None:
    if folder := packaged_qnn():
        os.environ["TENSORTAP_QNN_PATH"] = folder
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])


if __name__ == "__main__":
    main()
