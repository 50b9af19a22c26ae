#pragma once

#include "formats/hlo/message.h"
#include "formats/sharding.h"

// Decodes and encodes the messages that hold shardings, and decodes replica groups in their compact forms.

namespace rabbet::formats::hlo {

// Decodes an OpSharding. A tuple sharding gives one for each array.
std::vector<WrittenSharding> decode_shardings(const Message& in);
MessageWriter encode_sharding(const WrittenSharding& sharding);

std::vector<Dims> decode_iota_groups(const Message& in);
std::vector<Dims> decode_mesh_groups(const Message& in);

}  // namespace rabbet::formats::hlo
