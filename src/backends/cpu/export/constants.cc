#include "backends/cpu/export/constants.h"

#include <cstring>

#include "base/arithmetic.h"

namespace rabbet::cpu {

int64_t Constants::add(const Literal& constant) {
  constexpr int64_t kAlignment = 64;
  const auto [known, is_new] = offsets_.try_emplace(digest_of(constant.bytes()), std::ssize(bytes_));
  if (is_new) bytes_.append(constant.bytes()).resize(round_up(known->second + constant.type().bytes(), kAlignment));
  return known->second;
}

// Each step of the checksum is invertible, so it always detects damage that is confined to one word.
std::array<uint64_t, 8> Constants::head() const {
  constexpr uint64_t kMagic = 0x0A57'5445'4242'4152, kVersion = 1;  // "RABBETW\n"
  uint64_t checksum = 0, word = 0;
  for (size_t at = 0; at < bytes_.size(); at += sizeof(word)) {
    std::memcpy(&word, bytes_.data() + at, sizeof(word));
    checksum = (checksum ^ checksum >> 32 ^ word) * 0x9E37'79B9'7F4A'7C15;
  }
  return {kMagic, kVersion, sizeof(head()) + bytes_.size(), checksum};
}

std::string Constants::file() const {
  const auto words = head();
  return std::string(reinterpret_cast<const char*>(words.data()), sizeof(words)) + bytes_;
}

}  // namespace rabbet::cpu
