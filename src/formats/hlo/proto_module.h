#pragma once

#include "formats/hlo/message.h"
#include "formats/hlo/syntax.h"
#include "formats/recording.h"

// Converts between HloModuleProto and Syntax.

namespace rabbet::formats::hlo {

Syntax decode_module(const Message& module, const ConstantMaker& make_up_constant = {});
// Every instruction of `syntax` must have an explicit shape.
MessageWriter encode_module(const Syntax& syntax);

}  // namespace rabbet::formats::hlo
