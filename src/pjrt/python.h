#pragma once

#include <string>

#include "ir/module.h"

// python.cc also defines the C functions that the Python package calls: see python/rabbet/_library.py.

namespace rabbet::pjrt {

// A serialised HloModuleProtoWithConfig, made by jaxlib's parser from the module's text. Throws Unimplemented outside
// Python.
std::string hlo_proto_with_config(const Module& module);

}  // namespace rabbet::pjrt
