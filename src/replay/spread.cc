#include "replay/spread.h"

#include <algorithm>

#include "eval/evaluate.h"
#include "ir/builder.h"

namespace rabbet::replay {
namespace {

bool has_shardings(const Module& module) {
  const auto is_sharded = [](const Port& port) { return port.sharding != Sharding(); };
  return std::ranges::any_of(module.parameters, is_sharded) || std::ranges::any_of(module.results, is_sharded) ||
         any_node(*module.entry, [](const Node& node) { return has(node.op, kAnnotation); });
}

// Visits each contiguous run of elements that the shard `piece`, placed at `origin`, shares with `whole`. Offsets and
// lengths are in bytes.
void for_each_row(const Type& whole, const Type& piece, const Dims& origin,
                  FunctionRef<void(int64_t in_whole, int64_t in_piece, int64_t length)> visit) {
  const int64_t width = byte_width(whole.element);
  if (whole == piece && origin == Dims(piece.rank(), 0)) return visit(0, 0, whole.bytes());
  Dims extents = piece.dims, index(piece.rank(), 0);
  for (int64_t axis = 0; axis < piece.rank(); ++axis)
    extents[axis] = std::min(extents[axis], whole.dims[axis] - origin[axis]);
  if (std::ranges::min(extents) <= 0) return;
  const int64_t length = std::exchange(extents.back(), 1) * width;
  const Dims outer = strides_of(whole.dims), inner = strides_of(piece.dims);
  do {
    int64_t in_whole = 0, in_piece = 0;
    for (int64_t axis = 0; axis < piece.rank(); ++axis) {
      in_whole += (origin[axis] + index[axis]) * outer[axis];
      in_piece += index[axis] * inner[axis];
    }
    visit(in_whole * width, in_piece * width, length);
  } while (advance(index, extents));
}

Literal piece_of(const Literal& whole, const Type& type, const Shard& holding) {
  if (whole.type() == type && holding.term == 0) return whole;
  Literal piece(type);
  if (holding.term > 0) return piece;
  for_each_row(whole.type(), type, holding.origin, [&](int64_t from, int64_t to, int64_t length) {
    std::copy_n(whole.data() + from, length, piece.data() + to);
  });
  return piece;
}

Literal literal_of(const runtime::BufferPtr& buffer) {
  return {*buffer->type, std::shared_ptr<std::byte>(buffer, buffer->storage->data_in(nullptr, buffer->type->bytes()))};
}

Literal sum_of(const Literals& terms) {
  if (terms.size() == 1) return terms.front();
  Builder builder;
  Value total = builder.parameter(terms.front().type());
  for (size_t i = 1; i < terms.size(); ++i) total = builder.binary(Op::Add, total, builder.parameter(total.type()));
  return eval::evaluate(*builder.finish({total}), terms).front();
}

}  // namespace

Spread::Spread(const Module& module, const client::Executable& executable)
    : module_(module),
      executable_(executable),
      grid_(executable.module().grid),
      sharers_(grid_.partitions > 1 && has_shardings(module) ? grid_.partitions : 1) {}

std::string Spread::name_of(int64_t copy) const {
  if (copies() == 1) return {};
  if (copies() == grid_.replicas) return text("replica {}", copy);
  const auto [replica, partition] = std::div(copy, grid_.partitions);
  return text(grid_.replicas == 1 ? "partition {1}" : "replica {0}, partition {1}", replica, partition);
}

void Spread::place(const std::vector<Literals>& arguments) {
  const Module& local = executable_.module();
  arguments_.assign(grid_.size(), {});
  for (size_t i = 0; i < local.parameters.size(); ++i) {
    const Type& type = local.entry->parameters[i].type();
    const std::vector<Shard> holdings = holdings_of(local.parameters[i].sharding, type.dims, sharers_);
    for (int64_t rank = 0; rank < grid_.size(); ++rank) {
      const Literal piece =
          piece_of(arguments[rank / sharers_ % std::ssize(arguments)][i], type, holdings[rank % sharers_]);
      arguments_[rank].push_back(runtime::borrow_from_host({type, piece.data()}, [piece] {}));
    }
  }
}

void Spread::run(std::span<runtime::KernelTime> times, int predicted_cores) {
  outcomes_.clear();
  const client::RunOptions options = {.synchronous = true, .times = times, .predicted_cores = predicted_cores};
  outcomes_ = grid_.size() == 1 ? std::vector{executable_.execute(arguments_.front(), options)}
                                : executable_.execute_all(arguments_, options);
}

Literals Spread::results(int64_t copy) const {
  const std::span<const client::Outcome> outcomes = std::span(outcomes_).subspan(copy * sharers_, sharers_);
  Literals results;
  for (size_t i = 0; i < module_.results.size(); ++i) {
    const Sharding& sharding = executable_.module().results[i].sharding;
    if (sharding.devices.empty()) {
      results.push_back(literal_of(outcomes.front().results[i]));
      continue;
    }
    const Type &whole = module_.entry->results[i].type(), &type = *outcomes.front().results[i]->type;
    const std::vector<Shard> holdings = holdings_of(sharding, type.dims, sharers_);
    Literals terms;
    while (std::ssize(terms) < sharding.unreduced) terms.emplace_back(whole);
    for (int64_t partition = 0; partition < sharers_; ++partition) {
      const Literal piece = literal_of(outcomes[partition].results[i]);
      for_each_row(whole, type, holdings[partition].origin, [&](int64_t to, int64_t from, int64_t length) {
        std::copy_n(piece.data() + from, length, terms[holdings[partition].term].data() + to);
      });
    }
    results.push_back(sum_of(terms));
  }
  return results;
}

Literals execute(const client::Executable& executable, std::span<const Literal> arguments) {
  Spread spread(executable.module(), executable);
  spread.place({{arguments.begin(), arguments.end()}});
  spread.run();
  return spread.results(0);
}

}  // namespace rabbet::replay
