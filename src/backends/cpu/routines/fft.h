#pragma once

#include "ir/builder.h"

namespace rabbet::cpu::routines {

Value fft(Builder& builder, Value x, const FftAttrs& attrs, const Type& result, int threads);

}  // namespace rabbet::cpu::routines
