#pragma once

#include <string>
#include <string_view>

// Whole files. Errors carry the file as their location.

namespace rabbet {

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);
// Makes the folders that are missing. The file is a new one, so a process that has the old one mapped keeps it.
void write_file_and_folders(const std::string& path, std::string_view contents);

}  // namespace rabbet
