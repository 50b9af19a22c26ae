#pragma once

#include <llvm/IR/IRBuilder.h>

#include "codegen/unit.h"

namespace rabbet::codegen {

// Writes the LLVM instructions for one operation of kernel IR. An F16 is held as its bits.
class Emitter : public llvm::IRBuilder<> {
 public:
  using Value = llvm::Value;

  Emitter(llvm::Module& module, const Machine& machine, const Options& options, Effort effort);

  llvm::Type* type_of(kernel::Kind kind);
  llvm::Constant* constant(kernel::Kind kind, uint64_t bits);
  // Any opcode from Add to FloatToUnsigned, and LookUp, Any, Opaque and DotAccumulate.
  Value* compute(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands);

  // LLVM selects instructions a block at a time. Between blocks it breaks a vector of odd length into scalars, and
  // without mask registers it packs masks tightly. So such values travel in a portable form: whole registers.
  llvm::Type* portable_type(kernel::Kind kind);
  bool is_portable(kernel::Kind kind) const;
  Value* to_portable(Value* value, kernel::Kind kind);
  Value* from_portable(Value* value, kernel::Kind kind);

  // A mask is null, has the access's lanes, or is a scalar for all of them.
  Value* load(kernel::Kind kind, Value* address, Value* mask);
  void store(Value* value, Value* address, Value* mask);
  Value* gather(kernel::Kind kind, Value* base, Value* elements, Value* mask);
  void scatter(Value* value, Value* base, Value* elements, Value* mask);
  Value* stack_slot(int64_t bytes);
  llvm::Constant* read_only(llvm::Constant* contents);

  // Makes x86 flush subnormals to zero, and returns the address where the old mode is kept.
  Value* start_flushing();
  void restore_mode(Value* kept);

  // Any opcode from TileConfigure to TileMultiply.
  Value* on_tiles(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands);

  // Makes `function` a GPU's kernel, which is the next to be emitted.
  void start_kernel(const kernel::Function& source, llvm::Function& function);
  // Any opcode from ThreadNumber to Atomic.
  Value* cooperate(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands);

 private:
  Value* float_arithmetic(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands);
  Value* fused_multiply_add(llvm::ArrayRef<Value*> operands);
  Value* integer_arithmetic(kernel::Opcode opcode, Value* a, Value* b);
  Value* convert(const kernel::Instruction& instruction, Value* x);
  Value* dot_accumulate(plan::DotInstruction instruction, Value* sum, Value* a, Value* b);
  Value* look_up(Value* table, Value* indices);
  Value* spell_out_dot(plan::DotInstruction instruction, Value* sum, Value* a, Value* b);
  Value* select(Value* condition, Value* a, Value* b);
  Value* blend_mask(Value* condition, llvm::FixedVectorType* type);

  // The first `lanes` lanes of `vector`. Any beyond its own hold zero if `clear`, and otherwise anything.
  Value* with_lanes(Value* vector, int lanes, bool clear = false);
  // Pads a mask, which may be null, with clear lanes to a power of two.
  Value* padded_mask(Value* mask, int lanes);
  llvm::Align alignment_of(const llvm::Type* type) const;
  // How many leading lanes a plain access should touch in place of a masked one, or 0 if it should not.
  int plain_lanes(llvm::Type* type, Value* mask) const;
  Value* plain_load(llvm::Type* type, Value* address, llvm::Align alignment);
  void plain_store(Value* value, Value* address, llvm::Align alignment);
  Value* spread_if_cheap(Value* mask, int lanes);

  llvm::Module& module_;
  const Machine& machine_;
  const plan::Target& target_;
  Effort effort_;
  bool selects_by_blending_;
  bool is_aarch64_;
  llvm::DenseMap<llvm::Type*, llvm::Constant*> zeros_;
  llvm::DenseMap<std::pair<llvm::Function*, llvm::Type*>, Value*> scratch_;
  llvm::GlobalVariable* shared_ = nullptr;
};

inline int lanes_of(const llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

inline int padded_lanes(int lanes) { return static_cast<int>(llvm::PowerOf2Ceil(lanes)); }

}  // namespace rabbet::codegen
