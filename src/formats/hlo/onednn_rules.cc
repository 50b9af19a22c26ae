// The call of oneDNN's layer norm, which XLA:CPU's optimised programs have when oneDNN is on.

#include <bit>
#include <charconv>

#include "formats/hlo/rules.h"

namespace rabbet::formats::hlo {
namespace {

// The configuration is JSON, such as {"onednn_layer_norm_config":{"epsilon_typecast":925353388}}, and the number is
// the bits of a float. XLA leaves out a field that is zero.
float epsilon_of(std::string_view json) {
  int32_t bits = 0;
  if (const size_t digits = json.find_first_of("-0123456789", json.find("epsilon_typecast")); digits != json.npos)
    std::from_chars(json.data() + digits, json.data() + json.size(), bits);
  return std::bit_cast<float>(bits);
}

}  // namespace

Item import_onednn_layer_norm(const Site& site) {
  const Values operands = site.arrays();
  if (operands.size() != 3 || operands[0].type().rank() == 0) throw site.invalid("needs an array, a scale and a shift");

  Builder& builder = site.builder;
  const Value x = builder.convert(operands[0], ElementType::F32);
  const int64_t last = x.type().rank() - 1;
  const auto mean = [&](Value terms) {
    const Value sum = builder.reduce(Op::Add, terms, {last});
    const Value count = builder.splat(sum.type(), static_cast<double>(x.dims().back()));
    return builder.broadcast(builder.binary(Op::Divide, sum, count), x.dims(), all_axes(last));
  };
  const auto for_each_row = [&](size_t i) {
    return builder.broadcast(builder.convert(operands[i], ElementType::F32), x.dims(), {last});
  };
  const Value centred = builder.binary(Op::Subtract, x, mean(x));
  const Value epsilon = builder.splat(x.type(), epsilon_of(site.get_or<std::string>("backend_config")));
  const Value variance = builder.binary(Op::Add, mean(builder.binary(Op::Multiply, centred, centred)), epsilon);
  const Value normal = builder.binary(Op::Divide, centred, builder.unary(Op::Sqrt, variance));
  const Value result = builder.binary(Op::Add, builder.binary(Op::Multiply, normal, for_each_row(1)), for_each_row(2));
  return builder.convert(result, operands[0].element());
}

}  // namespace rabbet::formats::hlo
