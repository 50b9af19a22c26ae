#include "plan/costs.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/error.h"

namespace rabbet::plan {
namespace {

struct Field {
  std::string_view name;
  double Costs::* member;
};

constexpr Field kFields[] = {{"instruction", &Costs::instruction},
                             {"load", &Costs::load},
                             {"store", &Costs::store},
                             {"shuffle", &Costs::shuffle},
                             {"gather_per_lane", &Costs::gather_per_lane},
                             {"partial_vector", &Costs::partial_vector},
                             {"latency", &Costs::latency},
                             {"loop_trip", &Costs::loop_trip},
                             {"loop_exit", &Costs::loop_exit},
                             {"stream_start", &Costs::stream_start},
                             {"from_memory", &Costs::from_memory}};
constexpr double kLeastCost = 1e-3, kMostCost = 1e3;

}  // namespace

Costs with_settings(Costs costs, std::string_view settings) {
  for (const auto piece : std::views::split(settings, ',')) {
    const std::string_view setting(piece.begin(), piece.end()), name = setting.substr(0, setting.find('='));
    const std::string_view digits = setting.substr(std::min(name.size() + 1, setting.size()));
    const auto* field = std::ranges::find(kFields, name, &Field::name);
    double value = 0;
    const bool is_number =
        std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr == digits.data() + digits.size();
    if (field == std::end(kFields) || !is_number || !(value >= kLeastCost && value <= kMostCost))
      throw invalid({}, "RABBET_COSTS takes some of {}, each from {} to {}, but has \"{}\"", costs, kLeastCost,
                    kMostCost, setting);
    costs.*field->member = value;
  }
  return costs;
}

std::string to_string(const Costs& costs) {
  std::vector<std::string> settings;
  for (const auto& [name, member] : kFields) settings.push_back(text("{}={}", name, costs.*member));
  return join(settings);
}

}  // namespace rabbet::plan
