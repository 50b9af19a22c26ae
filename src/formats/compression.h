#pragma once

#include <string>
#include <string_view>

namespace rabbet::formats {

// Whether `bytes` starts as a zlib or a gzip stream does.
bool is_compressed(std::string_view bytes);
std::string decompress(std::string_view bytes);
// Of a bare deflate stream, as in a zip archive, which says that it holds `size` bytes.
std::string decompress_bare(std::string_view bytes, size_t size);

}  // namespace rabbet::formats
