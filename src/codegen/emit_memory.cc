#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include "codegen/emitter.h"

namespace rabbet::codegen {
namespace {

using llvm::Value;

constexpr int kSlotAlignment = 64;

int64_t element_bytes(const llvm::Type* type) {
  return type->isPtrOrPtrVectorTy() ? 8 : type->getScalarSizeInBits() / 8;
}

llvm::Type* padded_type(llvm::Type* type) {
  return llvm::FixedVectorType::get(type->getScalarType(), padded_lanes(lanes_of(type)));
}

// How many lanes of `mask` are set, if it is constant and they all come first. Otherwise 0.
int prefix_length(const Value* mask) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  if (!constant) return 0;
  int length = 0;
  for (int lane = 0; lane < lanes_of(mask->getType()); ++lane) {
    if (!constant->getAggregateElement(lane)->isOneValue()) continue;
    if (length++ != lane) return 0;
  }
  return length;
}

}  // namespace

Value* Emitter::stack_slot(int64_t bytes) {
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  llvm::IRBuilder<> at_entry(&entry, entry.begin());
  llvm::AllocaInst* slot = at_entry.CreateAlloca(llvm::ArrayType::get(getInt8Ty(), bytes));
  slot->setAlignment(llvm::Align(kSlotAlignment));
  return slot;
}

llvm::Constant* Emitter::read_only(llvm::Constant* contents) {
  auto* global = new llvm::GlobalVariable(module_, contents->getType(), /*isConstant=*/true,
                                          llvm::GlobalValue::PrivateLinkage, contents);
  global->setAlignment(llvm::Align(kSlotAlignment));
  return global;
}

Value* Emitter::padded_mask(Value* mask, int lanes) {
  if (!mask) mask = constant({kernel::Scalar::I1, lanes}, 1);
  return with_lanes(mask, padded_lanes(lanes), /*clear=*/true);
}

llvm::Align Emitter::alignment_of(const llvm::Type* type) const {
  return llvm::Align(element_bytes(type) * (target_.card ? lanes_of(type) : 1));
}

int Emitter::plain_lanes(llvm::Type* type, Value* mask) const {
  const int lanes = mask ? prefix_length(mask) : lanes_of(type);
  if (!target_.has_cheap_masks) return lanes;
  // A length that is no whole number of vectors takes one plain access for each set bit. Unlike a masked store, such
  // pieces can be forwarded to later loads.
  const int pieces = llvm::popcount(static_cast<uint64_t>(lanes * element_bytes(type) % target_.vector_bytes));
  return pieces <= (mask ? 1 : 2) ? lanes : 0;
}

Value* Emitter::spread_if_cheap(Value* mask, int lanes) {
  const bool spreads = mask && !mask->getType()->isVectorTy() && lanes > 1 && target_.has_cheap_masks;
  return spreads ? CreateVectorSplat(lanes, mask) : mask;
}

// LLVM splits a vector load whose pieces are used separately. When it does not optimise, it can leave a cycle in the
// order of those loads and overflow the stack. So at Effort::Quick vector loads are volatile, which keeps them whole.
Value* Emitter::plain_load(llvm::Type* type, Value* address, llvm::Align alignment) {
  return CreateAlignedLoad(type, address, alignment, /*isVolatile=*/effort_ == Effort::Quick && type->isVectorTy());
}

// A scalar mask needs no branch: while it is clear, a load reads zeros from elsewhere and a store writes to scratch.
Value* Emitter::load(kernel::Kind kind, Value* address, Value* mask) {
  llvm::Type* type = type_of(kind);
  mask = spread_if_cheap(mask, kind.lanes);
  if (mask && !mask->getType()->isVectorTy()) {
    llvm::Constant*& zeros = zeros_[type];
    if (!zeros) zeros = read_only(llvm::Constant::getNullValue(type));
    return load(kind, CreateSelect(mask, address, zeros), nullptr);
  }
  if (const int lanes = plain_lanes(type, mask)) {
    Value* loaded = plain_load(type_of({kind.scalar, lanes}), address, alignment_of(type));
    return with_lanes(loaded, kind.lanes, /*clear=*/true);
  }
  llvm::Type* padded = padded_type(type);
  Value* loaded = CreateMaskedLoad(padded, address, alignment_of(type), padded_mask(mask, kind.lanes),
                                   llvm::Constant::getNullValue(padded));
  return with_lanes(loaded, kind.lanes);
}

// On AArch64, LLVM loses a lane when it narrows three 64-bit lanes to bytes and stores them. So such a store is split
// here into pieces whose lengths are powers of two.
void Emitter::plain_store(Value* value, Value* address, llvm::Align alignment) {
  const int lanes = lanes_of(value->getType());
  if (is_aarch64_ && element_bytes(value->getType()) == 1 && !llvm::isPowerOf2_32(lanes)) {
    const int first = static_cast<int>(llvm::bit_floor<unsigned>(lanes));
    Value* rest = CreateShuffleVector(value, llvm::createSequentialMask(first, lanes - first, 0));
    plain_store(rest, CreateConstGEP1_32(getInt8Ty(), address, first), alignment);
    value = with_lanes(value, first);
  }
  CreateAlignedStore(value, address, alignment);
}

void Emitter::store(Value* value, Value* address, Value* mask) {
  llvm::Type* type = value->getType();
  const int own_lanes = lanes_of(type);
  mask = spread_if_cheap(mask, own_lanes);
  if (mask && !mask->getType()->isVectorTy()) {
    Value*& scratch = scratch_[{GetInsertBlock()->getParent(), type}];
    if (!scratch) scratch = stack_slot(own_lanes * element_bytes(type));
    store(value, CreateSelect(mask, address, scratch), nullptr);
  } else if (const int lanes = plain_lanes(type, mask)) {
    plain_store(with_lanes(value, lanes), address, alignment_of(type));
  } else {
    CreateMaskedStore(with_lanes(value, padded_lanes(own_lanes)), address, alignment_of(type),
                      padded_mask(mask, own_lanes));
  }
}

Value* Emitter::gather(kernel::Kind kind, Value* base, Value* elements, Value* mask) {
  llvm::Type* type = padded_type(type_of(kind));
  Value* addresses = CreateGEP(type->getScalarType(), base, with_lanes(elements, lanes_of(type)));
  Value* gathered = CreateMaskedGather(type, addresses, alignment_of(type), padded_mask(mask, kind.lanes),
                                       llvm::Constant::getNullValue(type));
  return with_lanes(gathered, kind.lanes);
}

void Emitter::scatter(Value* value, Value* base, Value* elements, Value* mask) {
  llvm::Type* type = value->getType();
  const int lanes = lanes_of(type);
  Value* addresses = CreateGEP(type->getScalarType(), base, with_lanes(elements, padded_lanes(lanes)));
  CreateMaskedScatter(with_lanes(value, padded_lanes(lanes)), addresses, alignment_of(type), padded_mask(mask, lanes));
}

}  // namespace rabbet::codegen
