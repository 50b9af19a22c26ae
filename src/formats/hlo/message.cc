#include "formats/hlo/message.h"

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace rabbet::formats::hlo {

Message::Message(std::string_view bytes, const char* origin) : bytes_(bytes), origin_(origin) {
  using protozero::pbf_wire_type;
  protozero::pbf_reader reader(bytes.data(), bytes.size());
  const char* start = bytes.data();
  try {
    for (; reader.next(); start = reader.data().data()) {
      Field& field = fields_.emplace_back(Field{.number = static_cast<int>(reader.tag())});
      if (reader.wire_type() == pbf_wire_type::varint) {
        field.is_varint = true;
        field.value = reader.get_int64();
      } else if (reader.wire_type() == pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        field.bytes = {view.data(), view.size()};
      } else {
        const char* const value = reader.data().data();
        reader.skip();
        field.bytes = {value, reader.data().data()};
      }
    }
  } catch (const protozero::end_of_buffer_exception&) {
    throw rabbet::invalid({}, "at byte {}: a field runs past the end of its message", start - origin);
  } catch (const protozero::exception&) {
    throw rabbet::invalid({}, "at byte {}: this is no field of a protocol buffer", start - origin);
  }
}

bool Message::has(int number) const { return std::ranges::count(fields_, number, &Field::number) > 0; }

const Message::Field* Message::find(int number, bool is_varint) const {
  const auto found = std::ranges::find(fields_.rbegin(), fields_.rend(), number, &Field::number);
  if (found == fields_.rend()) return nullptr;
  if (found->is_varint != is_varint) throw invalid("field {} of this message is of the wrong kind", number);
  return &*found;
}

int64_t Message::integer(int number) const {
  const Field* field = find(number, true);
  return field != nullptr ? field->value : 0;
}

float Message::real(int number) const {
  float value = 0;
  const std::string_view encoded = bytes(number);
  if (encoded.size() == sizeof(value)) std::memcpy(&value, encoded.data(), sizeof(value));
  return value;
}

std::string_view Message::bytes(int number) const {
  const Field* field = find(number, false);
  return field != nullptr ? field->bytes : bytes_.substr(0, 0);
}

Dims Message::integers(int number) const {
  Dims values;
  for (const Field& field : fields_) {
    if (field.number != number) continue;
    if (field.is_varint) values.push_back(field.value);
    for (std::string_view rest = field.bytes; !rest.empty();)
      values.push_back(static_cast<int64_t>(take_varint(rest, origin_)));
  }
  return values;
}

std::vector<std::string_view> Message::strings(int number) const {
  std::vector<std::string_view> values;
  for (const Field& field : fields_) {
    if (field.number != number) continue;
    if (field.is_varint) throw invalid("field {} of this message is of the wrong kind", number);
    values.push_back(field.bytes);
  }
  return values;
}

std::vector<Message> Message::messages(int number) const {
  std::vector<Message> values;
  for (const std::string_view encoded : strings(number)) values.emplace_back(encoded, origin_);
  return values;
}

uint64_t take_varint(std::string_view& bytes, const char* origin) {
  const char* next = bytes.data();
  try {
    const uint64_t value = protozero::decode_varint(&next, bytes.data() + bytes.size());
    bytes.remove_prefix(next - bytes.data());
    return value;
  } catch (const protozero::exception&) {
    throw invalid({}, "at byte {}: this number does not end", bytes.data() - origin);
  }
}

MessageWriter& MessageWriter::integer(int number, int64_t value) {
  protozero::pbf_writer(encoded_).add_int64(number, value);
  return *this;
}

MessageWriter& MessageWriter::real(int number, float value) {
  protozero::pbf_writer(encoded_).add_float(number, value);
  return *this;
}

MessageWriter& MessageWriter::bytes(int number, std::string_view value) {
  if (value.size() > INT32_MAX) throw Error(ErrorCode::OutOfRange, "a protocol buffer holds at most 2 GiB");
  protozero::pbf_writer(encoded_).add_bytes(number, value.data(), value.size());
  return *this;
}

MessageWriter& MessageWriter::integers(int number, std::span<const int64_t> values) {
  std::string packed;
  for (const int64_t value : values) protozero::add_varint_to_buffer(&packed, static_cast<uint64_t>(value));
  return bytes(number, packed);
}

}  // namespace rabbet::formats::hlo
