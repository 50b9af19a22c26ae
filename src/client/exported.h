#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "formats/program_file.h"
#include "runtime/backend.h"

namespace rabbet::client {

// Reads the single program in a file as a function to export. Symbolic dimensions that `options` does not resolve stay
// dynamic; the function then rereads `bytes` later, so they must outlive it. Each reading goes through `adapt`.
runtime::Export::Function read_exported(std::string name, std::string_view bytes, const std::string& file,
                                        const formats::ReadOptions& options,
                                        const std::function<Module(formats::Recording)>& adapt);

}  // namespace rabbet::client
