#include "backends/cpu/borrowed_packs.h"

namespace rabbet::cpu {

using runtime::PackCache;
using Slot = support::KeptPack;

BorrowedPacks::BorrowedPacks(std::span<const plan::KeptPack> packs, const runtime::Invocation& invocation,
                             const std::deque<runtime::Storage>& constants)
    : slots_(packs.size()) {
  borrowed_.reserve(packs.size());
  for (size_t i = 0; i < packs.size(); ++i) {
    const auto& [source, bytes, layout] = packs[i];
    const int64_t constant = source - std::ssize(invocation.buffers);
    if (constant < 0 && invocation.arguments.empty()) continue;
    const PackCache::Request request = {constant < 0 ? invocation.arguments[source] : &constants[constant], layout,
                                        bytes, constant >= 0};
    PackCache::Loan loan =
        PackCache::shared().borrow(request, runtime::PoolAllocator::shared().account(invocation.ordinal));
    if (!loan.copy) continue;
    slots_[i] = {reinterpret_cast<char*>(loan.copy->data()), loan.is_filled ? Slot::kFilled : Slot::kEmpty};
    borrowed_.push_back({i, request, std::move(loan)});
  }
}

// A packed copy is still empty if the run was cancelled, or never took the branch that holds its GEMM.
BorrowedPacks::~BorrowedPacks() {
  for (const auto& [slot, request, loan] : borrowed_) {
    if (!loan.is_filled) PackCache::shared().give_back(request, {loan.copy, slots_[slot].state == Slot::kFilled});
  }
}

}  // namespace rabbet::cpu
