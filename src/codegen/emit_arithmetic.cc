#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "base/error.h"
#include "codegen/emitter.h"

namespace rabbet::codegen {

using kernel::Kind;
using kernel::Opcode;
using kernel::Scalar;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

namespace {

// LLVM's x86 target may take the lanes of a truncated vector straight from the memory that the wide one came from, but
// at the offsets of narrow lanes (findEltLoadSrc). It leaves a volatile load alone. This looks through the ops that
// LLVM might drop from between the two.
void hide_loads_behind(Value* wide) {
  llvm::SmallSetVector<Value*, 8> sources;
  sources.insert(wide);
  for (size_t i = 0; i < sources.size(); ++i) {
    auto* source = llvm::dyn_cast<llvm::Instruction>(sources[i]);
    if (source == nullptr) continue;
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(source)) load->setVolatile(true);
    const bool may_go = llvm::isa<llvm::BitCastInst, llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst,
                                  llvm::ShuffleVectorInst, llvm::InsertElementInst>(source) ||
                        (source->isBitwiseLogicOp() && llvm::isa<llvm::Constant>(source->getOperand(1)));
    if (may_go) sources.insert(source->op_begin(), source->op_end());
  }
}

}  // namespace

Emitter::Emitter(llvm::Module& module, const Machine& machine, const Options& options, Effort effort)
    : IRBuilder(module.getContext()),
      module_(module),
      machine_(machine),
      target_(machine.target),
      effort_(effort),
      selects_by_blending_(machine.has("avx") && !machine.has("avx512f")),
      is_aarch64_(machine.triple.starts_with("aarch64")) {
  llvm::FastMathFlags flags;
  flags.setAllowContract(options.contract_floats);
  setFastMathFlags(flags);
}

llvm::Type* Emitter::type_of(Kind kind) {
  if (kind.lanes > 1) return llvm::FixedVectorType::get(type_of({kind.scalar}), kind.lanes);
  switch (kind.scalar) {
    case Scalar::Void: return getVoidTy();
    case Scalar::F32: return getFloatTy();
    case Scalar::F64: return getDoubleTy();
    case Scalar::Ptr: return getPtrTy();
    default: return getIntNTy(bit_width(kind.scalar));
  }
}

llvm::Constant* Emitter::constant(Kind kind, uint64_t bits) {
  auto* lane =
      llvm::cast<llvm::Constant>(CreateBitOrPointerCast(getIntN(bit_width(kind.scalar), bits), type_of({kind.scalar})));
  return kind.lanes == 1 ? lane : llvm::ConstantVector::getSplat(llvm::ElementCount::getFixed(kind.lanes), lane);
}

Value* Emitter::with_lanes(Value* vector, int lanes, bool clear) {
  const int own = lanes_of(vector->getType());
  if (own == lanes) return vector;
  if (lanes == 1) return CreateExtractElement(vector, uint64_t{0});
  if (own == 1) {
    auto* type = llvm::FixedVectorType::get(vector->getType(), lanes);
    return CreateInsertElement(llvm::Constant::getNullValue(type), vector, uint64_t{0});
  }
  llvm::SmallVector<int, 64> pattern(lanes);
  for (int i = 0; i < lanes; ++i) pattern[i] = i < own ? i : clear ? own : -1;
  return CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), pattern);
}

bool Emitter::is_portable(Kind kind) const {
  return kind.lanes == 1 || (llvm::isPowerOf2_32(kind.lanes) && (kind.scalar != Scalar::I1 || target_.has_cheap_masks));
}

llvm::Type* Emitter::portable_type(Kind kind) {
  if (is_portable(kind)) return type_of(kind);
  kind.lanes = padded_lanes(kind.lanes);
  if (!is_portable(kind))
    kind.scalar = kernel::integer_scalar(std::clamp(target_.vector_bytes * 8 / kind.lanes, 8, 64));
  return type_of(kind);
}

Value* Emitter::to_portable(Value* value, Kind kind) {
  if (is_portable(kind)) return value;
  return CreateSExt(with_lanes(value, padded_lanes(kind.lanes)), portable_type(kind));
}

Value* Emitter::from_portable(Value* value, Kind kind) {
  if (is_portable(kind)) return value;
  if (kind.scalar == Scalar::I1 && !target_.has_cheap_masks) value = CreateIsNeg(value);
  return with_lanes(value, kind.lanes);
}

// A vector whose first lane has its sign set if `condition` is.
Value* Emitter::blend_mask(Value* condition, llvm::FixedVectorType* type) {
  llvm::VectorType* integers = llvm::VectorType::getInteger(type);
  const auto in_vector = [&](llvm::Type* vector, Value* x) { return CreateInsertElement(vector, x, uint64_t{0}); };
  const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(condition);
  if (comparison && comparison->getOperand(0)->getType() == type->getElementType()) {
    Value* holds = CreateFCmp(comparison->getPredicate(), in_vector(type, comparison->getOperand(0)),
                              in_vector(type, comparison->getOperand(1)));
    return CreateBitCast(CreateSExt(holds, integers), type);
  }
  return CreateBitCast(in_vector(integers, CreateSExt(condition, integers->getElementType())), type);
}

// Before AVX-512, x86 has no conditional move for a scalar float. LLVM would branch, or blend from memory, which reads
// a whole vector.
Value* Emitter::select(Value* condition, Value* a, Value* b) {
  llvm::Type* scalar = a->getType();
  if (!selects_by_blending_ || !scalar->isFloatingPointTy()) return CreateSelect(condition, a, b);
  auto* type = llvm::FixedVectorType::get(scalar, scalar->isFloatTy() ? 4 : 2);
  Value* blend =
      CreateIntrinsic(scalar->isFloatTy() ? intrinsic::x86_sse41_blendvps : intrinsic::x86_sse41_blendvpd, {},
                      {CreateInsertElement(type, b, uint64_t{0}), CreateInsertElement(type, a, uint64_t{0}),
                       blend_mask(condition, type)});
  return CreateExtractElement(blend, uint64_t{0});
}

// For a scalar on AArch64, LLVM would turn -(a * b + c) into FNMADD. That is -a * b - c, whose zero has the other sign.
Value* Emitter::fused_multiply_add(llvm::ArrayRef<Value*> operands) {
  llvm::Type* type = operands.front()->getType();
  Value* sum = CreateIntrinsic(intrinsic::fma, {type}, operands);
  return is_aarch64_ && !type->isVectorTy() ? CreateArithmeticFence(sum, type) : sum;
}

// MXCSR holds the sticky flags as well as the mode. So restoring it also drops any flags that the flushed code raised.
Value* Emitter::start_flushing() {
  if (is_aarch64_ || target_.card) throw bug("only x86 flushes subnormals in a part of a program");
  constexpr uint32_t kFlushInputsAndResults = 0x8040;  // The bits DAZ and FTZ.
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  llvm::IRBuilder<> at_entry(&entry, entry.begin());
  Value* kept = at_entry.CreateAlloca(getInt32Ty());
  Value* flushing = at_entry.CreateAlloca(getInt32Ty());
  CreateIntrinsic(intrinsic::x86_sse_stmxcsr, {}, {kept});
  CreateStore(CreateOr(CreateLoad(getInt32Ty(), kept), kFlushInputsAndResults), flushing);
  CreateIntrinsic(intrinsic::x86_sse_ldmxcsr, {}, {flushing});
  return kept;
}

void Emitter::restore_mode(Value* kept) { CreateIntrinsic(intrinsic::x86_sse_ldmxcsr, {}, {kept}); }

Value* Emitter::float_arithmetic(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands) {
  Value* a = operands.front();
  Value* b = operands.back();
  switch (instruction.opcode) {
    case Opcode::Add: return CreateFAdd(a, b);
    case Opcode::Sub: return CreateFSub(a, b);
    case Opcode::Mul: return CreateFMul(a, b);
    case Opcode::Div: return CreateFDiv(a, b);
    case Opcode::Neg: return CreateFNeg(a);
    case Opcode::Abs: return CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Opcode::Min: return CreateSelect(CreateFCmpOLT(a, b), a, b);
    case Opcode::Max: return CreateSelect(CreateFCmpOGT(a, b), a, b);
    case Opcode::Eq: return a == b ? CreateFCmpORD(a, b) : CreateFCmpOEQ(a, b);
    case Opcode::Ne: return a == b ? CreateFCmpUNO(a, b) : CreateFCmpUNE(a, b);
    case Opcode::Lt: return CreateFCmpOLT(a, b);
    case Opcode::Le: return CreateFCmpOLE(a, b);
    case Opcode::Fma: return fused_multiply_add(operands);
    case Opcode::Sqrt: return CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Opcode::Floor: return CreateUnaryIntrinsic(intrinsic::floor, a);
    case Opcode::Ceil: return CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Opcode::Trunc: return CreateUnaryIntrinsic(intrinsic::trunc, a);
    case Opcode::RoundEven: return CreateUnaryIntrinsic(intrinsic::roundeven, a);
    default: throw bug("{} is not defined on floats", instruction.opcode);
  }
}

Value* Emitter::integer_arithmetic(Opcode opcode, Value* a, Value* b) {
  switch (opcode) {
    case Opcode::Add: return CreateAdd(a, b);
    case Opcode::Sub: return CreateSub(a, b);
    case Opcode::Mul: return CreateMul(a, b);
    case Opcode::Div: return CreateSDiv(a, b);
    case Opcode::Rem: return CreateSRem(a, b);
    case Opcode::Neg: return CreateNeg(a);
    case Opcode::Abs: return CreateBinaryIntrinsic(intrinsic::abs, a, getFalse());
    case Opcode::Min: return CreateBinaryIntrinsic(intrinsic::smin, a, b);
    case Opcode::Max: return CreateBinaryIntrinsic(intrinsic::smax, a, b);
    case Opcode::Eq: return CreateICmpEQ(a, b);
    case Opcode::Ne: return CreateICmpNE(a, b);
    case Opcode::Lt: return CreateICmpSLT(a, b);
    case Opcode::Le: return CreateICmpSLE(a, b);
    case Opcode::UDiv: return CreateUDiv(a, b);
    case Opcode::URem: return CreateURem(a, b);
    case Opcode::UMin: return CreateBinaryIntrinsic(intrinsic::umin, a, b);
    case Opcode::UMax: return CreateBinaryIntrinsic(intrinsic::umax, a, b);
    case Opcode::ULt: return CreateICmpULT(a, b);
    case Opcode::ULe: return CreateICmpULE(a, b);
    case Opcode::And: return CreateAnd(a, b);
    case Opcode::Or: return CreateOr(a, b);
    case Opcode::Xor: return CreateXor(a, b);
    case Opcode::Shl: return CreateShl(a, b);
    case Opcode::LShr: return CreateLShr(a, b);
    case Opcode::AShr: return CreateAShr(a, b);
    case Opcode::Clz: return CreateBinaryIntrinsic(intrinsic::ctlz, a, getFalse());
    case Opcode::Popcnt: return CreateUnaryIntrinsic(intrinsic::ctpop, a);
    default: throw bug("{} is not defined on integers", opcode);
  }
}

Value* Emitter::convert(const kernel::Instruction& instruction, Value* x) {
  llvm::Type* to = type_of(instruction.kind);
  switch (instruction.opcode) {
    case Opcode::Bitcast: return CreateBitOrPointerCast(x, to);
    case Opcode::Truncate:
      if (to->isVectorTy() && !target_.card) hide_loads_behind(x);
      return CreateTrunc(x, to);
    case Opcode::SignExtend: return CreateSExt(x, to);
    case Opcode::ZeroExtend: return CreateZExt(x, to);
    case Opcode::SignedToFloat: return CreateSIToFP(x, to);
    case Opcode::UnsignedToFloat: return CreateUIToFP(x, to);
    case Opcode::FloatToSigned: return CreateFPToSI(x, to);
    case Opcode::FloatToUnsigned: return CreateFPToUI(x, to);
    default: break;
  }
  llvm::Type* halves = to->getWithNewType(getHalfTy());
  if (instruction.kind.scalar == Scalar::F16) return CreateBitCast(CreateFPTrunc(x, halves), to);
  return CreateFPCast(instruction.operands[0]->kind.scalar == Scalar::F16 ? CreateBitCast(x, halves) : x, to);
}

Value* Emitter::compute(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands) {
  const Opcode opcode = instruction.opcode;
  Value* x = operands[0];
  const bool on_floats = x->getType()->isFPOrFPVectorTy();
  if (opcode == Opcode::Select) return select(x, operands[1], operands[2]);
  if (opcode == Opcode::Opaque) return on_floats ? CreateArithmeticFence(x, x->getType()) : CreateFreeze(x);
  if (opcode == Opcode::DotAccumulate) {
    return dot_accumulate(static_cast<plan::DotInstruction>(instruction.immediate), x, operands[1], operands[2]);
  }
  if (opcode == Opcode::LookUp) return look_up(x, operands[1]);
  if (opcode == Opcode::Any) {
    Value* mask = padded_mask(x, lanes_of(x->getType()));
    return CreateIsNotNull(CreateBitCast(mask, getIntNTy(lanes_of(mask->getType()))));
  }
  if (opcode >= Opcode::Bitcast) return convert(instruction, x);
  return on_floats ? float_arithmetic(instruction, operands) : integer_arithmetic(opcode, x, operands.back());
}

}  // namespace rabbet::codegen
