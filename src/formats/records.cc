#include "formats/records.h"

#include <array>
#include <bit>

#include "formats/bytes.h"

namespace rabbet::formats {
namespace {

constexpr int kLengthBytes = 8, kChecksumBytes = 4;

constexpr auto kCastagnoli = [] {
  std::array<uint32_t, 256> table = {};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t remainder = byte;
    for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ (remainder % 2 * 0x82F63B78);
    table[byte] = remainder;
  }
  return table;
}();

// CRC-32C, rotated and offset as TFRecord specifies.
uint32_t checksum_of(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = (crc >> 8) ^ kCastagnoli[(crc ^ byte) & 0xFF];
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

std::string_view take_checked(std::string_view file, size_t& offset, uint64_t count) {
  const std::string_view taken = bytes_at(file, offset, count);
  if (checksum_of(taken) != number_at(file, offset + count, kChecksumBytes)) {
    throw invalid({}, "at byte {}: the record does not match its checksum", offset);
  }
  offset += count + kChecksumBytes;
  return taken;
}

}  // namespace

bool is_record_file(std::string_view bytes) {
  return bytes.size() >= kLengthBytes + kChecksumBytes &&
         checksum_of(bytes.substr(0, kLengthBytes)) == number_at(bytes, kLengthBytes, kChecksumBytes);
}

void for_each_record(std::string_view bytes, FunctionRef<void(std::string_view record)> visit) {
  for (size_t offset = 0; offset < bytes.size();) {
    const uint64_t length = number_at(take_checked(bytes, offset, kLengthBytes), 0, kLengthBytes);
    visit(take_checked(bytes, offset, length));
  }
}

}  // namespace rabbet::formats
