#include "runtime/checks.h"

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
    if (number_option(node, "min_ulp_difference").value_or(0) != 0) {
      throw unimplemented(location_, "{}: no support for min_ulp_difference", target_);
    }
  }

  void run(void* const* buffers, const UserData* /*user_data*/) const override {
    const std::string found = difference_by(
        Literal::borrowing(type_, buffers[1]), Literal::borrowing(type_, buffers[0]), [&](const FloatPair& pair) {
          const double distance = std::abs(pair.expected - pair.actual);
          return std::isfinite(distance) && (static_cast<double>(pair.ulps) <= ulps_ || distance <= distance_);
        });
    if (!found.empty()) throw Error(ErrorCode::Aborted, text("{}: {}", target_, found), location_);
  }

 private:
  std::string target_;
  Location location_;
  Type type_;
  double ulps_ = 0, distance_ = 0;
};

}  // namespace

bool is_check(const Node& node) {
  if (node.op != Op::CustomCall) return false;
  const std::string& target = node.attrs<CustomCallAttrs>().target;
  return target == kEqual || target == kClose || target == kAlmostEqual;
}

std::unique_ptr<CustomCall> bind_check(const Node& node) { return std::make_unique<Check>(node); }

}  // namespace rabbet::runtime
