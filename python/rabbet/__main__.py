"""The `rabbet` command."""

import ctypes
import os
import signal
import sys

from rabbet import _library


def main() -> int:
    # Python would hold an interrupt until the library returns, and would carry on writing to a closed pipe.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    arguments = [os.fsencode(argument) for argument in sys.argv[1:]]
    return int(_library.load().rabbet_main(len(arguments), (ctypes.c_char_p * len(arguments))(*arguments)))


if __name__ == "__main__":
    sys.exit(main())
