#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "base/error.h"
#include "codegen/emitter.h"
#include "plan/threads.h"

namespace rabbet::codegen {
namespace {

using kernel::Opcode;
using llvm::AtomicRMWInst;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kSharedAddressSpace = 3;

AtomicRMWInst::BinOp atomic_operation(Opcode opcode) {
  switch (opcode) {
    case Opcode::Add: return AtomicRMWInst::Add;
    case Opcode::And: return AtomicRMWInst::And;
    case Opcode::Or: return AtomicRMWInst::Or;
    case Opcode::Xor: return AtomicRMWInst::Xor;
    case Opcode::Min: return AtomicRMWInst::Min;
    case Opcode::Max: return AtomicRMWInst::Max;
    case Opcode::UMin: return AtomicRMWInst::UMin;
    case Opcode::UMax: return AtomicRMWInst::UMax;
    default: throw bug("{} cannot be atomic", opcode);
  }
}

}  // namespace

void Emitter::start_kernel(const kernel::Function& source, llvm::Function& function) {
  const auto annotate = [&](const char* key, int64_t value) {
    llvm::Metadata* entry[] = {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(Context, key),
                               llvm::ValueAsMetadata::get(getInt32(value))};
    module_.getOrInsertNamedMetadata("nvvm.annotations")->addOperand(llvm::MDNode::get(Context, entry));
  };
  // LLVM 19 reads the annotations. Later releases read the calling convention, and from 21 on the attribute.
  function.setCallingConv(llvm::CallingConv::PTX_Kernel);
  function.addFnAttr("nvvm.maxntid", std::to_string(source.threads));
  annotate("kernel", 1);
  annotate("maxntidx", source.threads);
  if (source.shared_bytes == 0) return;
  llvm::Type* type = llvm::ArrayType::get(getInt8Ty(), source.shared_bytes);
  shared_ = new llvm::GlobalVariable(module_, type, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
                                     llvm::UndefValue::get(type), source.name + "_shared", nullptr,
                                     llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
  shared_->setAlignment(llvm::Align(target_.vector_bytes));
}

llvm::Value* Emitter::cooperate(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands) {
  switch (instruction.opcode) {
    case Opcode::ThreadNumber: return CreateIntrinsic(getInt32Ty(), intrinsic::nvvm_read_ptx_sreg_tid_x, {});
    case Opcode::BlockNumber: return CreateIntrinsic(getInt32Ty(), intrinsic::nvvm_read_ptx_sreg_ctaid_x, {});
    case Opcode::Shared: return Insert(new llvm::AddrSpaceCastInst(shared_, getPtrTy()));
#if LLVM_VERSION_MAJOR >= 21
    case Opcode::Barrier:
      return CreateIntrinsic(getVoidTy(), intrinsic::nvvm_barrier_cta_sync_aligned_all, {getInt32(0)});
#else
    case Opcode::Barrier: return CreateIntrinsic(getVoidTy(), intrinsic::nvvm_barrier0, {});
#endif
    case Opcode::Exchange:
      return CreateIntrinsic(intrinsic::nvvm_shfl_sync_idx_i32, {},
                             {getInt32(UINT32_MAX), operands[0], operands[1], getInt32(plan::kWarp - 1)});
    default:
      return CreateAtomicRMW(atomic_operation(static_cast<Opcode>(instruction.immediate)), operands[0], operands[1],
                             llvm::MaybeAlign(), llvm::AtomicOrdering::Monotonic);
  }
}

}  // namespace rabbet::codegen
