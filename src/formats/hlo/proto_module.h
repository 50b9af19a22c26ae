#pragma once

#include "formats/hlo/message.h"
#include "formats/hlo/syntax.h"
#include "formats/recording.h"

// HloModuleProto.

namespace rabbet::formats::hlo {

Syntax decode_module(const Message& module, const ConstantMaker& make_up_constant = {});
// Every instruction must have its shape.
MessageWriter encode_module(const Syntax& syntax);

}  // namespace rabbet::formats::hlo
