#pragma once

#include "formats/hlo/message.h"
#include "formats/hlo/syntax.h"

// The fields of HloInstructionProto and HloModuleProto that HLO text writes as attributes, computations apart.

namespace rabbet::formats::hlo {

AttributeList decode_attributes(const Message& instruction, std::string_view opcode);
void encode_attributes(const Instruction& instruction, MessageWriter& out);

AttributeList decode_module_attributes(const Message& module);
void encode_module_attributes(const AttributeList& attributes, MessageWriter& out);

}  // namespace rabbet::formats::hlo
