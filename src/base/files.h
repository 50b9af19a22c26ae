#pragma once

#include <string>
#include <string_view>

// Whole files. Errors carry the file as their location.

namespace rabbet {

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);

}  // namespace rabbet
