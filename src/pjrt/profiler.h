#pragma once

namespace rabbet::pjrt {

// PJRT's profiler extension, by which a framework's own profiler starts and stops Rabbet's. It ends the chain.
const void* profiler_extension();

}  // namespace rabbet::pjrt
