#pragma once

namespace rabbet::replay {

// A file does not hold the Python functions that its program calls back. This gives those calls a handler that fails,
// for the whole process, so that a program which never reaches one runs. Equinox reports its errors in such a way.
void stand_in_for_host_callbacks();

}  // namespace rabbet::replay
