#pragma once

#include "formats/hlo/message.h"
#include "formats/hlo/syntax.h"

// Converts between attributes, named as in HLO text, and the fields of HloInstructionProto and HloModuleProto.
// Attributes that name computations are handled in proto_module.cc.

namespace rabbet::formats::hlo {

AttributeList decode_attributes(const Message& instruction, std::string_view opcode);
void encode_attributes(const Instruction& instruction, MessageWriter& out);

AttributeList decode_module_attributes(const Message& module);
void encode_module_attributes(const AttributeList& attributes, MessageWriter& out);

}  // namespace rabbet::formats::hlo
