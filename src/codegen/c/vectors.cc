// Making vectors, and moving their lanes.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "codegen/c/helpers.h"

namespace rabbet::codegen::c {
namespace {

// The shortest digits that read back as the same number.
template <typename Float>
std::string literal_of(Float value, std::string_view suffix) {
  const std::string digits = text("{}", value);
  return text("{}{}{}", digits, digits.find_first_of(".e") == std::string::npos ? ".0" : "", suffix);
}

std::vector<int> run_of(int first, int count) {
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return lanes;
}

}  // namespace

Expression Helpers::constant(Kind kind, uint64_t bits) {
  if (kind.lanes > 1) return splat(constant({kind.scalar}, bits), kind.lanes);
  const int width = bit_width(kind.scalar);
  bits &= ~uint64_t{0} >> (64 - width);
  if (kind.scalar == Scalar::I1) return {bits != 0 ? "true" : "false", kind};
  if (kind.scalar == Scalar::F32 || kind.scalar == Scalar::F64) {
    const auto single = std::bit_cast<float>(static_cast<uint32_t>(bits));
    const auto whole = std::bit_cast<double>(bits);
    if (!std::isfinite(width == 32 ? single : whole))
      return convert(Opcode::Bitcast, {text("{:#x}u", bits), {kernel::integer_scalar(width)}}, kind.scalar);
    return {width == 32 ? literal_of(single, "f") : literal_of(whole, ""), kind};
  }
  constexpr int64_t kLargestDecimal = 1 << 24;
  const int64_t value = static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
  if (value <= -kLargestDecimal || value >= kLargestDecimal) return {text("{:#x}u", bits), kind};
  return {value < 0 ? text("({}){}", type(kind), value) : std::to_string(value), kind};
}

Expression Helpers::splat(const Expression& x, int lanes) {
  const Kind kind = {x.kind.scalar, lanes};
  return define("splat_" + type(kind), kind, {x}, [&](const Expressions& a) {
    return is_wide(kind) ? from_halves(splat(a[0], lanes / 2), splat(a[0], lanes / 2)) : pack(Expressions(lanes, a[0]));
  });
}

Expression Helpers::pack(const Expressions& lanes) {
  const Kind kind = {lanes[0].kind.scalar, static_cast<int>(lanes.size())};
  const auto middle = lanes.begin() + kind.lanes / 2;
  if (is_wide(kind)) return from_halves(pack({lanes.begin(), middle}), pack({middle, lanes.end()}));
  std::string listed = type(kind);
  for (const Expression& lane : lanes) listed += ", " + bare(lane);
  return {text("PACK({})", listed), kind};
}

Expression Helpers::lane(const Expression& x, int number) {
  const int count = x.kind.lanes / 2;
  if (is_wide(x.kind)) return lane(half(x, number / count), number % count);
  return {text("LANE({}, {})", x.text, number), {x.kind.scalar}};
}

Expression Helpers::half(const Expression& x, int which) {
  const Kind kind = half_of(x.kind);
  if (is_wide(x.kind)) return {x.text + (which == 0 ? ".lo" : ".hi"), kind};
  return kind.lanes == 1 ? lane(x, which) : shuffle(x, x, run_of(which * kind.lanes, kind.lanes));
}

Expression Helpers::from_halves(const Expression& low, const Expression& high) {
  const Kind kind = {low.kind.scalar, 2 * low.kind.lanes};
  if (is_wide(kind)) return {text("(({}){{{}, {}}})", type(kind), bare(low), bare(high)), kind};
  return kind.lanes == 2 ? pack({low, high}) : shuffle(low, high, run_of(0, kind.lanes));
}

Expression Helpers::shuffle(const Expression& a, const Expression& b, const std::vector<int>& pattern) {
  const Kind kind = {a.kind.scalar, static_cast<int>(pattern.size())};
  if (is_wide(kind)) {
    const auto middle = pattern.begin() + kind.lanes / 2;
    return from_halves(shuffle(a, b, {pattern.begin(), middle}), shuffle(a, b, {middle, pattern.end()}));
  }
  Expressions registers = {a, b};
  while (is_wide(registers[0].kind)) {
    Expressions halves;
    for (const Expression& x : registers) halves.insert(halves.end(), {half(x, 0), half(x, 1)});
    registers = std::move(halves);
  }
  return shuffle_registers(registers, pattern);
}

// `pattern` numbers the lanes of all the `registers`, end to end. C shuffles only two at a time.
Expression Helpers::shuffle_registers(const Expressions& registers, const std::vector<int>& pattern) {
  const Kind from = registers[0].kind, to = {from.scalar, static_cast<int>(pattern.size())};
  std::set<int> sources;
  for (const int lane : pattern) {
    if (lane >= 0) sources.insert(lane / from.lanes);
  }
  if (sources.empty()) return constant(to, 0);
  if (sources.size() > 2) {
    const int boundary = *std::next(sources.begin(), std::ssize(sources) / 2) * from.lanes;
    std::vector<int> early = pattern, late = pattern, blend = run_of(0, to.lanes);
    for (int i = 0; i < to.lanes; ++i) {
      (pattern[i] < boundary ? late : early)[i] = -1;
      if (pattern[i] >= boundary) blend[i] += to.lanes;
    }
    return shuffle_registers({shuffle_registers(registers, early), shuffle_registers(registers, late)}, blend);
  }
  const int first = *sources.begin();
  // Clang treats a don't-care shuffle lane as poison, so each such lane keeps its own position instead.
  std::vector<int> lanes(to.lanes);
  for (int i = 0; i < to.lanes; ++i) {
    const bool is_second = pattern[i] >= (first + 1) * from.lanes;
    lanes[i] = (pattern[i] < 0 ? i : pattern[i]) % from.lanes + (is_second ? from.lanes : 0);
  }
  if (lanes == run_of(0, from.lanes)) return registers[first];
  const std::string types = text("{}, {}", type(to), type(from));
  if (defined_.insert(types).second) definitions_ += text("DEFINE_SHUFFLE({}, {}, {})\n", types, to.lanes, from.lanes);
  return {text("SHUFFLE({}, {}, {}, {})", types, registers[first].text, registers[*sources.rbegin()].text,
               join(lanes, ", ")),
          to};
}

Expression Helpers::any(const Expression& mask) {
  return call("any_" + type(mask.kind), {Scalar::I1}, {mask}, [&](const Expressions& x) -> std::string {
    if (bytes_of(mask.kind) <= 8) return "u64 r = 0; COPY(&r, &a, sizeof a); return r != 0;";
    return text("return {};", any(apply(Opcode::Or, {half(x[0], 0), half(x[0], 1)})).text);
  });
}

}  // namespace rabbet::codegen::c
