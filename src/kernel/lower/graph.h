#pragma once

#include <vector>

#include "kernel/lower/frame.h"

// Lowers a planned graph to kernel IR, with a function for each kind of step.

namespace rabbet::kernel {

// There is an argument for each parameter, and a result for each result. The entries for arrays that are not tiny are
// empty, as the plan says where they are.
std::vector<Tiny> lower_graph(Procedure& procedure, const plan::Plan& plan, std::vector<Tiny> arguments);
Elements lower_scalar_graph(Procedure& procedure, const plan::Plan& plan, const Elements& arguments);

void lower_copy(Procedure& procedure, const plan::Copy& copy);
// Lowers any kind of step. Its copies must already have been made.
void lower_step(Frame& frame, const plan::Step& step);

void lower_nest(Frame& frame, const plan::Step& step);
// Lowers a node whose operands and results are all tiny.
void lower_tiny(Frame& frame, const Node& node);

void lower_while(Frame& frame, const plan::Step& step);
void lower_case(Frame& frame, const plan::Step& step);
void lower_for_all(Frame& frame, const plan::Step& step);
// Lowers trip `number` of a ForAll into the function of `frame`, which has the operands. `address_of` gives the address
// of a mapped operand or a stacked result. `once` is handed the stores of the trip's tiny results, and must run them.
void lower_trip(Frame& frame, const plan::Step& step, Val number, FunctionRef<Val(Value stack)> address_of,
                FunctionRef<void(FunctionRef<void()>)> once);

void lower_custom_call(Frame& frame, const Node& node);
void lower_routine(Frame& frame, const Node& node);
void lower_sort(Frame& frame, const plan::Step& step);

// Tiny values live in registers, but some steps write through pointers. For such a step, the first function allocates
// memory for these results, and fills it with the operands that they update in place. The second makes them readable
// once the step has written them.
void allocate_tiny_results(Frame& frame, const Node& node, const Values& results);
void publish_tiny_results(Frame& frame, const Values& results);

// Whether code that runs once, for this many cycles, is better compiled quickly than well.
bool is_negligible(const plan::ProgramPlan& program, double cycles);

}  // namespace rabbet::kernel
