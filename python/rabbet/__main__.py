"""The `rabbet` command."""

import ctypes
import os
import sys

from rabbet import _library


def main() -> int:
    arguments = [os.fsencode(argument) for argument in sys.argv[1:]]
    return int(_library.load().rabbet_main(len(arguments), (ctypes.c_char_p * len(arguments))(*arguments)))


if __name__ == "__main__":
    sys.exit(main())
