"""Lets Ctrl-C end the wait for a long run, and stop work that nothing can read. The rest is src/pjrt/interrupts.cc."""

import atexit
import ctypes
import functools
import signal
import sys
import threading
import traceback
from ctypes import c_int, c_void_p, py_object
from types import FrameType
from typing import Any

from rabbet import _library

_PY_BF_GETBUFFER = 1
_TP_AS_BUFFER = object.__basicsize__ + 18 * ctypes.sizeof(c_void_p)  # The offset of `tp_as_buffer` in a type.

_slot_of_type = ctypes.PYFUNCTYPE(c_void_p, py_object, c_int)(("PyType_GetSlot", ctypes.pythonapi))


@ctypes.CFUNCTYPE(None)  # type: ignore[untyped-decorator]
def _offer_to_hook() -> None:
    # A program with a handler of its own may want its runs to finish, as when it saves a checkpoint.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _library.load().rabbet_hook_interrupts(ctypes.pythonapi.PyOS_setsig)


@ctypes.CFUNCTYPE(c_int, c_void_p)  # type: ignore[untyped-decorator]
def _watch_for_next_trip(_: object) -> int:
    """Runs just after a call that donated and was interrupted, and raises KeyboardInterrupt at a safe place.

    That is where a frame of the program's comes again to the line that made the call: the results have been assigned,
    the next have not been donated, and the same `try` is open. It leaves a debugger's tracing alone.
    """
    library = _library.load()
    if sys.gettrace() is not None:
        return 0
    calls = {
        frame: (line, frame.f_lasti)
        for frame, line in traceback.walk_stack(sys._getframe().f_back)
        if frame.f_globals.get("__name__", "").partition(".")[0] != "jax"
    }

    def trace(frame: FrameType, event: str, _: object) -> Any:
        line, instruction = calls[frame]
        is_back = event == "opcode" and frame.f_lineno == line and frame.f_lasti < instruction
        if library.rabbet_holds_interrupt() and not is_back:
            return trace
        sys.settrace(None)
        for watched in calls:
            watched.f_trace, watched.f_trace_opcodes = None, False
        calls.clear()
        if library.rabbet_take_interrupt():
            raise KeyboardInterrupt
        return None

    for frame in calls:
        frame.f_trace, frame.f_trace_opcodes = trace, True
    sys.settrace(lambda *_: None)
    return 0


def hook_buffer_protocol(array_type: type) -> None:
    """Wraps the type's buffer protocol, so that Ctrl-C can end the wait in `np.asarray(x)`.

    Python has no call that sets a slot of a type, so this writes to the type object.
    """
    slot = c_void_p.from_address(id(array_type) + _TP_AS_BUFFER)
    if slot.value and c_void_p.from_address(slot.value).value == _slot_of_type(array_type, _PY_BF_GETBUFFER):
        _library.load().rabbet_hook_buffer_protocol(slot)


@functools.cache
def connect() -> None:
    main_thread = ctypes.c_ulong(threading.main_thread().ident or 0)
    _library.load().rabbet_watch_interrupts(
        main_thread, _offer_to_hook, ctypes.pythonapi.Py_AddPendingCall, _watch_for_next_trip
    )
    _offer_to_hook()
    atexit.register(_library.load().rabbet_stop_calling_python)
