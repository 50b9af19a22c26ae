#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ir/type.h"

// Reads and writes the wire format of protocol buffers, without a schema.

namespace rabbet::formats::hlo {

// A message whose fields are decoded, with nested messages left as bytes. A field that is absent reads as zero or
// empty, and reading one with the wrong wire type throws.
class Message {
 public:
  // `bytes` lies within a file that starts at `origin`. Error messages give offsets from there.
  Message(std::string_view bytes, const char* origin);

  bool has(int number) const;
  int64_t integer(int number) const;
  float real(int number) const;
  std::string_view bytes(int number) const;
  Message message(int number) const { return {bytes(number), origin_}; }

  // These read repeated fields. Integers may be packed or not.
  Dims integers(int number) const;
  std::vector<std::string_view> strings(int number) const;
  std::vector<Message> messages(int number) const;

  size_t offset() const { return bytes_.data() - origin_; }
  template <typename... Args>
  [[nodiscard]] Error invalid(std::string_view pattern, const Args&... arguments) const {
    return rabbet::invalid({}, "at byte {}: {}", offset(), text(pattern, arguments...));
  }

 private:
  struct Field {
    int number = 0;
    bool is_varint = false;
    int64_t value = 0;
    std::string_view bytes;
  };

  const Field* find(int number, bool is_varint) const;

  std::string_view bytes_;
  const char* origin_;
  std::vector<Field> fields_;
};

// Removes a varint from the front of `bytes`.
uint64_t take_varint(std::string_view& bytes, const char* origin);

class MessageWriter {
 public:
  MessageWriter& integer(int number, int64_t value);
  MessageWriter& real(int number, float value);
  MessageWriter& bytes(int number, std::string_view value);
  MessageWriter& message(int number, const MessageWriter& value) { return bytes(number, value.encoded_); }
  MessageWriter& integers(int number, std::span<const int64_t> values);
  std::string finish() { return std::move(encoded_); }

 private:
  std::string encoded_;
};

}  // namespace rabbet::formats::hlo
