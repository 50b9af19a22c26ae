#pragma once

#include <string>
#include <string_view>

namespace rabbet::formats {

// Whether `bytes` starts as a zlib or a gzip stream does.
bool is_compressed(std::string_view bytes);
std::string decompress(std::string_view bytes);
// Decompresses a deflate stream that has no header, as in a zip archive. Throws if it holds more than `size` bytes.
std::string decompress_bare(std::string_view bytes, size_t size);

}  // namespace rabbet::formats
