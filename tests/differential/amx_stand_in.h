#pragma once

#include <cstdint>

namespace rabbet::differential {

// On an x86-64 processor without AMX, has its instructions trap into an emulation, so that the very code that a Xeon
// would get can be checked. Whatever would fault there, such as tiles whose shapes do not match, aborts the process.
// On a processor with AMX this changes nothing.
void emulate_missing_amx();

}  // namespace rabbet::differential
