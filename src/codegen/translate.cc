#include "codegen/translate.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <utility>

#include "base/error.h"
#include "codegen/emitter.h"

namespace rabbet::codegen {
namespace {

using kernel::Block;
using kernel::Instruction;
using kernel::Opcode;
using llvm::BasicBlock;
using llvm::Value;
using Values = llvm::SmallVector<Value*, 8>;

// Selection and scheduling take more than linear time in a block's length, so longer blocks are cut.
constexpr int kLongestBlock = 400;

// The functions and data of a module, each declared on first use.
class Symbols {
 public:
  Symbols(const kernel::Program& program, llvm::Module& module, Emitter& emit)
      : program_(program), module_(module), emit_(emit) {}

  llvm::Function* function(int64_t number) {
    llvm::Function*& declared = functions_[number];
    if (declared) return declared;
    const kernel::Function& source = *program_.functions[number];
    llvm::SmallVector<llvm::Type*, 8> parameters;
    for (const Instruction* parameter : source.blocks[0].parameters) {
      parameters.push_back(emit_.portable_type(parameter->kind));
    }
    auto* type = llvm::FunctionType::get(emit_.portable_type(source.result_kind()), parameters, /*isVarArg=*/false);
    declared = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, source.name, module_);
    declared->setVisibility(llvm::GlobalValue::HiddenVisibility);
    declared->setDoesNotThrow();
    if (source.cold) declared->addFnAttr(llvm::Attribute::Cold);
    return declared;
  }

  llvm::FunctionCallee external(int64_t number, kernel::Kind result, llvm::ArrayRef<Value*> arguments) {
    const std::string& name = program_.externals[number];
    if (program_.find_function(name) >= 0) throw bug("{} names both a generated and an external function", name);
    llvm::SmallVector<llvm::Type*, 8> parameters;
    for (const Value* argument : arguments) parameters.push_back(argument->getType());
    return module_.getOrInsertFunction(
        name, llvm::FunctionType::get(emit_.portable_type(result), parameters, /*isVarArg=*/false));
  }

  llvm::Constant* data(int64_t number) {
    llvm::Constant*& global = data_[number];
    if (!global) {
      global = emit_.read_only(
          llvm::ConstantDataArray::getString(module_.getContext(), program_.data[number], /*AddNull=*/false));
    }
    return global;
  }

 private:
  const kernel::Program& program_;
  llvm::Module& module_;
  Emitter& emit_;
  llvm::DenseMap<int64_t, llvm::Function*> functions_;
  llvm::DenseMap<int64_t, llvm::Constant*> data_;
};

class FunctionTranslator {
 public:
  FunctionTranslator(const kernel::Function& source, llvm::Function& function, Symbols& symbols, Emitter& emit)
      : source_(source), function_(function), symbols_(symbols), emit_(emit), slots_(source.instructions.size()) {}

  void run() {
    const Block& entry = source_.blocks[0];
    enter(new_block());
    for (const Instruction* parameter : entry.parameters) {
      slots_[parameter->id].portable = function_.getArg(parameter->immediate);
    }
    translate(entry);
    emit_.CreateRet(entry.results.empty() ? nullptr : portable(entry.results[0]));
    if (bail_status_) bail_status_->getParent()->insertInto(&function_);
  }

 private:
  // A value in its natural form, for use in `block`, and in the portable form that other blocks get (see emitter.h).
  // Either may be missing.
  struct Slot {
    Value* local = nullptr;
    BasicBlock* block = nullptr;
    Value* portable = nullptr;
  };

  BasicBlock* new_block() { return BasicBlock::Create(function_.getContext()); }

  llvm::MDNode* unlikely() { return llvm::MDBuilder(function_.getContext()).createUnlikelyBranchWeights(); }

  // Blocks are laid out in the order that they are entered.
  void enter(BasicBlock* block) {
    block->insertInto(&function_);
    emit_.SetInsertPoint(block);
    block_length_ = 0;
  }

  Value* portable(const Instruction* instruction) {
    Slot& slot = slots_[instruction->id];
    if (emit_.is_portable(instruction->kind) && slot.local) return slot.local;
    if (!slot.portable) {
      const llvm::IRBuilderBase::InsertPointGuard guard(emit_);
      if (llvm::Instruction* terminator = slot.block->getTerminator()) emit_.SetInsertPoint(terminator);
      slot.portable = emit_.to_portable(slot.local, instruction->kind);
    }
    return slot.portable;
  }

  Value* local(const Instruction* instruction) {
    Slot& slot = slots_[instruction->id];
    if (!slot.local || (slot.block != emit_.GetInsertBlock() && !llvm::isa<llvm::Constant>(slot.local))) {
      slot.local = emit_.from_portable(portable(instruction), instruction->kind);
      slot.block = emit_.GetInsertBlock();
    }
    return slot.local;
  }

  Values portables(llvm::ArrayRef<Instruction*> instructions) {
    Values values;
    for (const Instruction* instruction : instructions) values.push_back(portable(instruction));
    return values;
  }

  void translate(const Block& block) {
    // What the latest Loop, If or Flushed yields, for the Result instructions that follow it.
    Values yielded;
    for (const Instruction* instruction : block.body) {
      Slot& slot = slots_[instruction->id];
      switch (instruction->opcode) {
        case Opcode::Loop: yielded = translate_loop(*instruction); break;
        case Opcode::If: yielded = translate_if(*instruction); break;
        case Opcode::Flushed: yielded = translate_flushed(*instruction); break;
        case Opcode::Result: slot.portable = yielded[instruction->immediate]; break;
        case Opcode::Call:
        case Opcode::CallExternal: slot.portable = translate_call(*instruction); break;
        case Opcode::Bail: translate_bail(local(instruction->operands[0])); break;
        default:
          split_long_block(*instruction);
          slot.local = translate(*instruction);
          slot.block = emit_.GetInsertBlock();
      }
    }
  }

  // A long block is cut before a load or a store if possible, where the cut splits no pattern that instruction
  // selection looks for.
  void split_long_block(const Instruction& next) {
    if (next.opcode == Opcode::Constant || ++block_length_ < kLongestBlock) return;
    if (next.opcode != Opcode::Load && next.opcode != Opcode::Store && block_length_ < kLongestBlock * 5 / 4) return;
    split_block();
  }

  void split_block() {
    BasicBlock* rest = new_block();
    emit_.CreateBr(rest);
    enter(rest);
  }

  Values translate_loop(const Instruction& loop) {
    const Block& head = *loop.blocks[0];
    const Block& body = *loop.blocks[1];
    const Values initial = portables(loop.operands);
    BasicBlock* before = emit_.GetInsertBlock();
    BasicBlock* top = new_block();
    BasicBlock* after = new_block();
    emit_.CreateBr(top);

    enter(top);
    llvm::SmallVector<llvm::PHINode*, 8> carried;
    for (size_t i = 0; i < initial.size(); ++i) {
      carried.push_back(emit_.CreatePHI(initial[i]->getType(), 2));
      carried[i]->addIncoming(initial[i], before);
      slots_[head.parameters[i]->id].portable = carried[i];
    }
    translate(head);
    Value* goes_on = local(head.results[0]);
    Values yielded = portables(llvm::ArrayRef(head.results).drop_front());
    if (!body.body.empty()) {
      BasicBlock* rest = new_block();
      emit_.CreateCondBr(goes_on, rest, after);
      enter(rest);
      translate(body);
    }
    for (size_t i = 0; i < carried.size(); ++i) {
      carried[i]->addIncoming(portable(body.results[i]), emit_.GetInsertBlock());
    }
    if (body.body.empty()) {
      emit_.CreateCondBr(goes_on, top, after);
    } else {
      emit_.CreateBr(top);
    }
    enter(after);
    return yielded;
  }

  Values translate_if(const Instruction& choice) {
    BasicBlock* arms[] = {new_block(), new_block()};
    BasicBlock* after = new_block();
    emit_.CreateCondBr(local(choice.operands[0]), arms[0], arms[1], choice.immediate != 0 ? unlikely() : nullptr);
    Values results[2];
    for (int i = 0; i < 2; ++i) {
      enter(arms[i]);
      translate(*choice.blocks[i]);
      results[i] = portables(choice.blocks[i]->results);
      arms[i] = emit_.GetInsertBlock();
      emit_.CreateBr(after);
    }
    enter(after);
    Values yielded;
    for (size_t k = 0; k < results[0].size(); ++k) {
      llvm::PHINode* merged = emit_.CreatePHI(results[0][k]->getType(), 2);
      for (int i = 0; i < 2; ++i) merged->addIncoming(results[i][k], arms[i]);
      yielded.push_back(merged);
    }
    return yielded;
  }

  // Instruction selection reorders the arithmetic of a block with no regard to the float mode, but never moves it to
  // another block. So each change of mode has a block to itself.
  Values translate_flushed(const Instruction& region) {
    split_block();
    outer_mode_ = emit_.start_flushing();
    split_block();
    translate(*region.blocks[0]);
    Values yielded = portables(region.blocks[0]->results);
    split_block();
    emit_.restore_mode(std::exchange(outer_mode_, nullptr));
    split_block();
    return yielded;
  }

  Value* translate_call(const Instruction& call) {
    const Values arguments = portables(call.operands);
    if (call.opcode == Opcode::Call) return emit_.CreateCall(symbols_.function(call.immediate), arguments);
    return emit_.CreateCall(symbols_.external(call.immediate, call.kind, arguments), arguments);
  }

  void translate_bail(Value* status) {
    if (!bail_status_) {
      llvm::IRBuilder<> exit(new_block());
      bail_status_ = exit.CreatePHI(status->getType(), 1);
      const bool returns_status = function_.getReturnType() == status->getType();
      if (!returns_status && !function_.getReturnType()->isVoidTy()) throw bug("{} cannot bail", source_.name);
      exit.CreateRet(returns_status ? bail_status_ : nullptr);
    }
    BasicBlock* rest = new_block();
    BasicBlock* leaving = outer_mode_ ? new_block() : bail_status_->getParent();
    emit_.CreateCondBr(emit_.CreateIsNotNull(status), leaving, rest, unlikely());
    if (outer_mode_) {
      enter(leaving);
      emit_.restore_mode(outer_mode_);
      emit_.CreateBr(bail_status_->getParent());
    }
    bail_status_->addIncoming(status, emit_.GetInsertBlock());
    enter(rest);
  }

  Value* address(const Instruction& access) {
    Value* pointer = local(access.operands[0]);
    return access.immediate == 0 ? pointer : emit_.CreatePtrAdd(pointer, emit_.getInt64(access.immediate));
  }

  Value* optional_operand(const Instruction& instruction, size_t i) {
    return i < instruction.operands.size() ? local(instruction.operands[i]) : nullptr;
  }

  // The mask of a load or store, as a scalar if it is one.
  Value* access_mask(const Instruction& access) {
    const bool is_splat = access.operands.size() > 2 && access.operands[2]->opcode == Opcode::Splat;
    return is_splat ? local(access.operands[2]->operands[0]) : optional_operand(access, 2);
  }

  Value* translate_pack(const Instruction& pack) {
    llvm::SmallVector<llvm::Constant*, 16> known;
    for (const Instruction* lane : pack.operands) {
      auto* constant = llvm::dyn_cast<llvm::Constant>(local(lane));
      known.push_back(constant ? constant : llvm::PoisonValue::get(emit_.type_of(lane->kind)));
    }
    Value* vector = llvm::ConstantVector::get(known);
    for (size_t i = 0; i < known.size(); ++i) {
      Value* lane = local(pack.operands[i]);
      if (lane != known[i]) vector = emit_.CreateInsertElement(vector, lane, i);
    }
    return vector;
  }

  Value* translate(const Instruction& instruction) {
    const auto operand = [&](int i) { return local(instruction.operands[i]); };
    const kernel::Kind kind = instruction.kind;
    switch (instruction.opcode) {
      case Opcode::Constant: return emit_.constant(kind, instruction.immediate);
      case Opcode::Splat: return emit_.CreateVectorSplat(kind.lanes, operand(0));
      case Opcode::Pack: return translate_pack(instruction);
      case Opcode::Extract: return emit_.CreateExtractElement(operand(0), instruction.immediate);
      case Opcode::Shuffle: return emit_.CreateShuffleVector(operand(0), operand(1), instruction.pattern);
      case Opcode::Offset: return emit_.CreatePtrAdd(operand(0), operand(1));
      case Opcode::Stack: return emit_.stack_slot(instruction.immediate);
      case Opcode::Data: return symbols_.data(instruction.immediate);
      case Opcode::FunctionAddress: return symbols_.function(instruction.immediate);
      case Opcode::Epoch: return nullptr;
      case Opcode::Load: return emit_.load(kind, address(instruction), access_mask(instruction));
      case Opcode::Gather: return emit_.gather(kind, operand(0), operand(2), optional_operand(instruction, 3));
      case Opcode::Store: emit_.store(operand(1), address(instruction), access_mask(instruction)); return nullptr;
      case Opcode::Scatter:
        emit_.scatter(operand(1), operand(0), operand(2), optional_operand(instruction, 3));
        return nullptr;
      case Opcode::Poll: return emit_.CreateLoad(emit_.getInt32Ty(), operand(0), /*isVolatile=*/true);
      case Opcode::Prefetch:  // For reading, into every level of the data cache.
        return emit_.CreateIntrinsic(llvm::Intrinsic::prefetch, {emit_.getPtrTy()},
                                     {address(instruction), emit_.getInt32(0), emit_.getInt32(3), emit_.getInt32(1)});
      default: {
        Values operands;
        for (const Instruction* input : instruction.operands) operands.push_back(local(input));
        if (instruction.opcode >= Opcode::ThreadNumber) return emit_.cooperate(instruction, operands);
        return instruction.opcode >= Opcode::TileConfigure ? emit_.on_tiles(instruction, operands)
                                                           : emit_.compute(instruction, operands);
      }
    }
  }

  const kernel::Function& source_;
  llvm::Function& function_;
  Symbols& symbols_;
  Emitter& emit_;
  std::vector<Slot> slots_;
  llvm::PHINode* bail_status_ = nullptr;
  Value* outer_mode_ = nullptr;  // Inside a Flushed, where the float mode from before it is kept.
  int block_length_ = 0;
};

}  // namespace

void translate(const kernel::Program& program, const Unit& unit, const Machine& machine, const Options& options,
               llvm::Module& module) {
  Emitter emit(module, machine, options, unit.effort);
  Symbols symbols(program, module, emit);
  llvm::AttrBuilder attributes(module.getContext());
  attributes.addAttribute("prefer-vector-width", std::to_string(machine.target.vector_bytes * 8));
  // A large frame touches each of its pages, so that it cannot step over the stack's guard.
  attributes.addAttribute("probe-stack", "inline-asm");
  for (const int number : unit.functions) {
    llvm::Function& function = *symbols.function(number);
    const kernel::Function& source = *program.functions[number];
    if (!machine.target.card) {
      function.addFnAttrs(attributes);
    } else if (source.threads > 0) {
      emit.start_kernel(source, function);
    } else {
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
    FunctionTranslator(source, function, symbols, emit).run();
  }
}

}  // namespace rabbet::codegen
