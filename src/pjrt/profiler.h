#pragma once

namespace rabbet::pjrt {

// PJRT's profiler extension, by which a framework's profiler starts and stops Rabbet's. It must be last in the linked
// list of extensions.
const void* profiler_extension();

}  // namespace rabbet::pjrt
