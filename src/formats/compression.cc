#include "formats/compression.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "base/error.h"

namespace rabbet::formats {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 30;

// The output grows as data is inflated, so that a false size in a header cannot force a large allocation.
std::string inflate_all(std::string_view bytes, int window_bits, size_t limit) {
  z_stream stream = {};
  if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  constexpr size_t kPiece = 1 << 16;
  std::string inflated;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data()) + stream.total_in;
    stream.avail_in = std::min(bytes.size() - stream.total_in, kPiece);
    inflated.resize(stream.total_out + kPiece);
    stream.next_out = reinterpret_cast<Bytef*>(inflated.data()) + stream.total_out;
    stream.avail_out = kPiece;
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      throw invalid({}, "at byte {} of the compressed data: {}", stream.total_in,
                    stream.msg != nullptr ? stream.msg : "it ends too soon");
    }
    if (stream.total_out > limit) throw invalid({}, "the compressed data holds more than {} bytes", limit);
  }
  inflated.resize(stream.total_out);
  return inflated;
}

}  // namespace

bool is_compressed(std::string_view bytes) {
  constexpr std::string_view kHeaders[] = {"\x1F\x8B", "\x78\x01", "\x78\x5E", "\x78\x9C", "\x78\xDA"};
  return std::ranges::count(kHeaders, bytes.substr(0, 2)) > 0;
}

std::string decompress(std::string_view bytes) {
  constexpr int kEitherHeader = 32;
  return inflate_all(bytes, MAX_WBITS + kEitherHeader, kMaxBytes);
}

std::string decompress_bare(std::string_view bytes, size_t size) {
  return inflate_all(bytes, -MAX_WBITS, std::min(size, kMaxBytes));
}

}  // namespace rabbet::formats
