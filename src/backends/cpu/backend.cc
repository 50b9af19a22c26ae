#include "backends/cpu/backend.h"

namespace rabbet::cpu {

std::unique_ptr<runtime::Backend> make_backend() { throw unimplemented({}, "the CPU back end is not built yet"); }

}  // namespace rabbet::cpu
