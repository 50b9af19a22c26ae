#pragma once

#include <cstdint>

namespace rabbet::formats {

// What a product or a convolution asks for, however its format spells that, and what Rabbet makes of it.
struct Precision {
  enum class Level : uint8_t { Default, High, Highest };
  enum class Algorithm : uint8_t { None, Bf16, SinglePassTf32, Other };

  Level level = Level::Default;  // The higher of the two operands'.
  Algorithm algorithm = Algorithm::None;

  // The bf16 algorithms do not keep subnormals, as bf16 matrix units flush them to zero.
  bool keeps_subnormals() const {
    return level != Level::Default || (algorithm != Algorithm::None && algorithm != Algorithm::Bf16);
  }
  bool allows_tf32() const {
    return algorithm == Algorithm::None ? level == Level::High : algorithm == Algorithm::SinglePassTf32;
  }
};

}  // namespace rabbet::formats
