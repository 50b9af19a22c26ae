#pragma once

#include <string_view>

#include "formats/hlo/syntax.h"
#include "formats/hlo_text.h"

namespace rabbet::formats::hlo {

Syntax parse_module(std::string_view text, std::string_view file, const ConstantMaker& make_up_constant = {});

}  // namespace rabbet::formats::hlo
