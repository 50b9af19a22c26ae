#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// Whole files. Errors carry the file as their location.

namespace rabbet {

std::string read_file(const std::string& path);

struct FileContents {
  std::string path;
  std::string_view bytes;
};

// Replaces each file whole, and none unless all could be written. A process that has an old file open or mapped keeps
// the old contents. A symbolic link is followed, and a file keeps its permissions. What cannot be replaced, such as a
// pipe or /dev/stdout, is written to directly.
void write_files(std::span<const FileContents> files);
void write_file(const std::string& path, std::string_view contents);

// Makes the folders that `path` lies in. If it cannot, writing the file will say why.
void make_folders_for(const std::string& path);

// Whether this process may write a file of that size. A longer one would end it with a signal.
bool may_write(int64_t bytes);

}  // namespace rabbet
