#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "eval/evaluate.h"
#include "ir/module.h"
#include "runtime/backend.h"
#include "testing/compare.h"

// Random programs, and the means to hold a compiler to the interpreter on them.

namespace rabbet::differential {

struct Program {
  Module module;
  std::vector<Literal> arguments;
  // If there is one, the results are held to those of this graph instead, within `bound` of their size.
  GraphPtr reference;
  double bound = 0;
};

// Every correct compiler gives each value of the program as the interpreter does, within `tolerance_of` it.
Program generate(uint64_t seed);
testing::Tolerance tolerance_of(Value value);
// A few products and convolutions with sides of dozens or hundreds, and what networks put between them.
Program generate_products(uint64_t seed);
// One long reduction, scan, window, product, convolution or scatter-add, whose reference works in f64. Its terms are
// positive and do round. With `is_huge` it has a million or more for each result, and otherwise up to 100,000.
Program generate_long_sum(uint64_t seed, bool is_huge);
// Dozens of reshapes, transposes and the like, on a million elements or more.
Program generate_long_chain(uint64_t seed);
// A loop over a batch as vmap writes it, with a random body, and perhaps as the costly side of a select.
Program generate_batched_loop(uint64_t seed);
// A loop over arrays of a few hundred kilobytes, which are shifted by a row or two with any treatment of their ends.
Program generate_stencil(uint64_t seed);
// A dense scatter of thousands of rows, sorted or not, and perhaps in a loop.
Program generate_segments(uint64_t seed);

// One sort, selection, scatter, reduction, scan, transform or loop, of thousands of elements.
Program generate_long_op(uint64_t seed);

// These serve the programs' custom calls, to back ends and to the interpreter.
void register_custom_calls();
eval::Hooks interpreter_hooks();

// A check says what went wrong, or returns an empty string.
using Check = FunctionRef<std::string(const Program&)>;

// Compiles and runs the program. Reads and writes outside its buffers, and writes to its arguments, are faults too.
std::string check_backend(const runtime::Backend& backend, const Program& program);
// Each tier of its code must give the bits of the last.
std::string check_tiers(const runtime::Backend& backend, const Program& program);
// Interprets what passes::optimize makes of the program.
std::string check_passes(const Program& program);
// Holds a result of passes::optimize to the forms that passes.h promises.
std::string check_promises(const Graph& optimized);
// Prints the program as HLO text, reads that back and interprets it.
std::string check_hlo_text(const Program& program);
// Gives the program random shardings, and runs it on several devices of the interpreter.
std::string check_partitioned(const Program& program);
// Runs a check in a child process, so that a crash or a hang is one more kind of fault.
std::string check_in_child(Check check, const Program& program);

// A smaller program that still fails the check.
Program shrink(Program program, Check check);

// As HLO text, with the small arguments.
std::string to_string(const Program& program);

}  // namespace rabbet::differential
