#include "runtime/checks.h"

#include <algorithm>
#include <cmath>

#include "ir/difference.h"

namespace rabbet::runtime {
namespace {

constexpr std::string_view kEqual = "check.expect_eq", kClose = "check.expect_close",
                           kAlmostEqual = "check.expect_almost_eq";

class Check final : public CustomCall {
 public:
  explicit Check(const Node& node) : target_(node.attrs<CustomCallAttrs>().target), location_(node.location) {
    if (node.operands.size() != 2 || node.operand(0).type() != node.operand(1).type() || !node.types.empty()) {
      throw invalid(location_, "{}: there must be two operands of one type and no result, got ({})", target_,
                    join(types_of(node.operands), ", "));
    }
    type_ = node.operand(0).type();
    // The fallbacks are those of the suites' custom calls, which have no configuration.
    if (target_ == kClose) ulps_ = number_option(node, "max_ulp_difference").value_or(3);
    if (target_ == kAlmostEqual) distance_ = number_option(node, "tolerance").value_or(1e-3);
    fewest_ulps_ = number_option(node, "min_ulp_difference").value_or(0);
  }

  void run(void* const* buffers, const UserData* /*user_data*/) const override {
    if (fewest_ulps_ > 0)
      return check_apart(Literal::borrowing(type_, buffers[1]), Literal::borrowing(type_, buffers[0]));
    const std::string found = difference_by(
        Literal::borrowing(type_, buffers[1]), Literal::borrowing(type_, buffers[0]), [&](const FloatPair& pair) {
          const double distance = std::abs(pair.expected - pair.actual);
          return std::isfinite(distance) && (static_cast<double>(pair.ulps) <= ulps_ || distance <= distance_);
        });
    if (!found.empty()) throw Error(ErrorCode::Aborted, text("{}: {}", target_, found), location_);
  }

 private:
  // The check for a range of ULPs with a lower bound, which equal elements fail too. An infinity or a NaN is infinitely
  // far from any other value.
  void check_apart(const Literal& expected, const Literal& actual) const {
    for (int64_t i = 0, size = type_.size(); i < size; ++i) {
      uint64_t ulps = 0;
      for (int part = 0; part < (is(type_.element, kComplex) ? 2 : 1); ++part) {
        const double a = expected.real(i, part), b = actual.real(i, part);
        if (a == b || (std::isnan(a) && std::isnan(b))) continue;
        const uint64_t steps = ulps_between(real_type(type_.element), expected.bits(i, part), actual.bits(i, part));
        ulps = std::max(ulps, std::isfinite(a) && std::isfinite(b) ? steps : UINT64_MAX);
      }
      if (fewest_ulps_ <= static_cast<double>(ulps) && static_cast<double>(ulps) <= ulps_) continue;
      throw Error(ErrorCode::Aborted,
                  text("{}: element {} is {} ULP away, not {} to {}", target_, i, ulps, fewest_ulps_, ulps_),
                  location_);
    }
  }

  std::string target_;
  Location location_;
  Type type_;
  double ulps_ = 0, fewest_ulps_ = 0, distance_ = 0;
};

}  // namespace

bool is_check(const Node& node) {
  if (node.op != Op::CustomCall) return false;
  const std::string& target = node.attrs<CustomCallAttrs>().target;
  return target == kEqual || target == kClose || target == kAlmostEqual;
}

std::unique_ptr<CustomCall> bind_check(const Node& node) { return std::make_unique<Check>(node); }

}  // namespace rabbet::runtime
