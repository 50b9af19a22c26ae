#include "codegen/skipped_passes.h"

namespace rabbet::codegen {
namespace {

// LLVM's passes that lower constructs which kernel IR never produces.
constexpr std::string_view kNothingToDo[] = {
    "Type-Based Alias Analysis",
    "Scoped NoAlias Alias Analysis",
    "Pre-ISel Intrinsic Lowering",
    "Expand large div/rem",
    "Expand large fp convert",
    "Expand Atomic instructions",
    "Lower AMX intrinsics",
    "Lower AMX type for load/store",
    "Merge contiguous icmps into a memcmp",
    "Expand memcmp() to load/stores",
    "Lower Garbage Collection Instructions",
    "Shadow Stack GC Lowering",
    "Lower constant intrinsics",
    "Remove unreachable blocks from the CFG",
    "Replace intrinsics with calls to vector library",
    "Partially inline calls to library functions",
    "Expand vector predication intrinsics",
    "Instrument function entry/exit with calls to e.g. mcount() (post inlining)",
    "Expand reduction intrinsics",
    "TLS Variable Hoist",
    "Expand indirectbr instructions",
    "Exception handling preparation",
    "Prepare callbr",
    "Safe Stack instrumentation pass",
    "Local Dynamic TLS Access Clean-up",
    "X86 PIC Global Base Reg Initialization",
    "Argument Stack Rebase",
    "Merge disjoint stack slots",
    "X86 Windows Fixup Buffer Security Check",
    "X86 Optimize Call Frame",
    "X86 DynAlloca Expander",
    "Tile Register Pre-configure",
    "Tile Register Configure",
    "Fast Tile Register Preconfigure",
    "Fast Tile Register Configure",
    "X86 Lower Tile Copy",
    "X86 FP Stackifier",
    "X86 insert wait instruction",
    "Detect Dead Lanes",
    "Init Undef Pass",
    "Rename Disconnected Subregister Components",
    "Register Allocation Pass Scoring",
    "Fixup Statepoint Caller Saved",
    "Analyze Machine Code For Garbage Collection",
    "Contiguously Lay Out Funclets",
    "StackMap Liveness Analysis",
    "X86 Atom pad short functions",
};

// Those that serve debugging, instrumentation or hardening, none of which is asked for.
constexpr std::string_view kNotAskedFor[] = {
    "X86 speculative load hardening",
    "X86 Load Value Injection (LVI) Load Hardening",
    "X86 Load Value Injection (LVI) Ret-Hardening",
    "X86 Speculative Execution Side Effect Suppression",
    "X86 Indirect Branch Tracking",
    "X86 Indirect Thunks",
    "X86 Return Thunks",
    "X86 Discriminate Memory Operands",
    "X86 Insert Cache Prefetches",
    "Insert KCFI indirect call checks",
    "Insert fentry calls",
    "Insert XRay ops",
    "Implement the 'patchable-function' attribute",
    "Remove Redundant DEBUG_VALUE analysis",
    "Live DEBUG_VALUE analysis",
    "Machine Sanitizer Binary Metadata",
    "Stack Frame Layout Analysis",
    "Check CFA info and insert CFI instructions if needed",
    "Pseudo Probe Inserter",
};

// Those whose work kernel IR's builder has done, or that cost more than they gain.
constexpr std::string_view kDoNotPay[] = {
    "Canonicalize Freeze Instructions in Loops",
    "Loop Strength Reduction",
    "Constant Hoisting",
    "X86 Partial Reduction",
    "CodeGen Prepare",
    "X86 Domain Reassignment Pass",
    "Early Tail Duplication",
    "Optimize machine instruction PHIs",
    "Early If-Conversion",
    "Machine InstCombiner",
    "X86 cmov Conversion",                       // It turns selects into branches, which data makes unpredictable.
    "Machine Common Subexpression Elimination",  // It is quadratic in the uses of a constant.
    "Machine code sinking",
    "Live Range Shrink",
    "X86 LEA Optimize",
    "X86 Avoid Store Forwarding Blocks",
    "Machine Loop Invariant Code Motion",  // The run before register allocation stays.
    "PostRA Machine Sink",
    "Shrink Wrapping analysis",
    "Machine Late Instructions Cleanup Pass",
    "Tail Duplication",
    "Post RA top-down list latency scheduler",
    "X86 LEA Fixup",
};

}  // namespace

std::vector<std::string_view> skipped_passes() {
  std::vector<std::string_view> names(std::begin(kNothingToDo), std::end(kNothingToDo));
  names.insert(names.end(), std::begin(kNotAskedFor), std::end(kNotAskedFor));
  names.insert(names.end(), std::begin(kDoNotPay), std::end(kDoNotPay));
  return names;
}

}  // namespace rabbet::codegen
