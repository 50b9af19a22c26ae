#include "runtime/collectives/calls.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "runtime/collectives/launch.h"

namespace rabbet::runtime {
namespace {

constexpr std::string_view kPrefix = "rabbet.";

Error malformed(const Node& node) {
  return invalid(node.location, "custom_call: {} is Rabbet's own, and is not called like this",
                 node.attrs<CustomCallAttrs>().target);
}

Dims integers_option(const Node& node, std::string_view name) {
  const Config& config = node.attrs<CustomCallAttrs>().config;
  const auto entry = std::ranges::find(config, name, &ConfigEntry::name);
  const auto* list = entry != config.end() ? std::get_if<Literal>(&entry->value) : nullptr;
  if (list == nullptr || list->type().element != ElementType::S64) throw malformed(node);
  Dims numbers;
  for (int64_t i = 0; i < list->type().size(); ++i) numbers.push_back(list->integer(i));
  return numbers;
}

class DeviceId final : public CustomCall {
 public:
  DeviceId(const Node& node, Op op) : op_(op) {
    if (!node.operands.empty() || node.types != std::vector{Type{ElementType::U32, {}}}) throw malformed(node);
  }

  void run(void* const* buffers, const UserData* user_data) const override {
    const UserData alone, &data = user_data != nullptr ? *user_data : alone;
    *static_cast<uint32_t*>(buffers[0]) =
        op_ == Op::ReplicaId ? data.rank / data.partitions : data.rank % data.partitions;
  }

 private:
  Op op_;
};

class Collective final : public CustomCall {
 public:
  Collective(const Node& node, Op op) : op_(op), location_(node.location) {
    if (node.operands.size() != (op == Op::Receive ? 0 : 1) || node.types.size() != (op == Op::Send ? 0 : 1))
      throw malformed(node);
    type_ = op == Op::Receive ? node.type() : node.operand(0).type();
    result_bytes_ = op == Op::Send ? 0 : node.type().bytes();
    channel_ = static_cast<int64_t>(number_option(node, "channel").value_or(0));
    const Dims ranks = integers_option(node, "ranks");
    auto next = ranks.begin();
    for (const int64_t size : integers_option(node, "sizes")) {
      if (size < 1 || size > ranks.end() - next || !suits(size)) throw malformed(node);
      groups_.emplace_back(next, next + size);
      next += size;
    }
    lists_pairs(op) ? cast_pairs(ranks) : cast_groups();
  }

  void run(void* const* buffers, const UserData* user_data) const override {
    if (user_data == nullptr || user_data->launch == nullptr) {
      throw unimplemented(location_, "{} can run only as part of a program on its devices", op_);
    }
    const auto* from = op_ == Op::Receive ? nullptr : static_cast<const std::byte*>(*buffers++);
    auto* to = op_ == Op::Send ? nullptr : static_cast<std::byte*>(*buffers);
    const auto found = roles_.find(user_data->rank);
    const bool is_open = groups_.front().empty(), takes_part = is_open || found != roles_.end();
    const Role role = found != roles_.end() ? found->second : Role();
    if (!takes_part || (lists_pairs(op_) && !is_open && role.source < 0)) std::fill_n(to, result_bytes_, std::byte{0});
    if (!takes_part) return;
    try {
      user_data->launch->perform({op_, type_.element, from, to, type_.bytes(), groups_[role.group], role.place,
                                  role.source, role.target, channel_});
    } catch (const Error& error) {
      if (error.location()) throw;
      throw Error(error.code(), text("{}: {}", op_, error.message()), location_);
    }
  }

 private:
  struct Role {
    int64_t group = 0, place = 0, source = -1, target = -1;
  };

  bool suits(int64_t size) const {
    const int64_t bytes = type_.bytes();
    if (info(op_).regions > 0 && !can_add_up(type_.element)) return false;
    if (op_ == Op::AllGather) return result_bytes_ % size == 0 && result_bytes_ / size == bytes;
    if (splits_an_axis(op_) && type_.size() % size != 0) return false;
    if (lists_pairs(op_) && size != 2) return false;
    return op_ == Op::Send || result_bytes_ == (op_ == Op::ReduceScatter ? bytes / size : bytes);
  }

  void cast_groups() {
    for (int64_t group = 0; group < std::ssize(groups_); ++group) {
      for (int64_t place = 0; place < std::ssize(groups_[group]); ++place)
        roles_[groups_[group][place]] = {group, place};
    }
    if (groups_.empty()) throw invalid(location_, "{}: there must be a group", op_);
  }

  // Assigns roles for an op with source-target pairs. All ranks that are in any pair form one group, which may be
  // empty.
  void cast_pairs(const Dims& ranks) {
    Dims members;
    for (const int64_t rank : ranks) roles_[rank];
    for (auto& [rank, role] : roles_) {
      role.place = std::ssize(members);
      members.push_back(rank);
    }
    for (const Dims& pair : groups_) {
      roles_[pair[0]].target = roles_[pair[1]].place;
      roles_[pair[1]].source = roles_[pair[0]].place;
    }
    groups_ = {members};
  }

  Op op_;
  Location location_;
  Type type_;
  int64_t result_bytes_ = 0, channel_ = 0;
  std::vector<Dims> groups_;
  std::map<int64_t, Role> roles_;  // By rank.
};

}  // namespace

std::unique_ptr<CustomCall> bind_collective(const Node& node) {
  const std::string_view target = node.attrs<CustomCallAttrs>().target;
  const std::optional<Op> op =
      target.starts_with(kPrefix) ? op_from_stablehlo(target.substr(kPrefix.size())) : std::nullopt;
  if (!op || !has(*op, kCollective)) return nullptr;
  if (op == Op::ReplicaId || op == Op::PartitionId) return std::make_unique<DeviceId>(node, *op);
  return std::make_unique<Collective>(node, *op);
}

}  // namespace rabbet::runtime
