#pragma once

#include <vector>

#include "kernel/lower/frame.h"

// Graphs, and each kind of step in them.

namespace rabbet::kernel {

// There is an argument for each parameter, and a result for each result. Those that are not tiny are empty, as the plan
// says where they are.
std::vector<Tiny> lower_graph(Procedure& procedure, const plan::Plan& plan, std::vector<Tiny> arguments);
Elements lower_scalar_graph(Procedure& procedure, const plan::Plan& plan, const Elements& arguments);

void lower_copy(Procedure& procedure, const plan::Copy& copy);
// Any kind of step, once its copies are made.
void lower_step(Frame& frame, const plan::Step& step);

void lower_nest(Frame& frame, const plan::Step& step);
// A node whose operands and results are all tiny.
void lower_tiny(Frame& frame, const Node& node);

void lower_while(Frame& frame, const plan::Step& step);
void lower_case(Frame& frame, const plan::Step& step);
void lower_for_all(Frame& frame, const plan::Step& step);
// Trip `number` of a ForAll, in the function of `frame`, which has the operands. `address_of` says where a stack is,
// and `once` is to run the stores of the trip's tiny results.
void lower_trip(Frame& frame, const plan::Step& step, Val number, FunctionRef<Val(Value stack)> address_of,
                FunctionRef<void(FunctionRef<void()>)> once);

void lower_custom_call(Frame& frame, const Node& node);
void lower_routine(Frame& frame, const Node& node);
void lower_sort(Frame& frame, const plan::Step& step);

// Gives the tiny results of `node` memory, which starts as the operands that they update.
void allocate_tiny_results(Frame& frame, const Node& node, const Values& results);
void publish_tiny_results(Frame& frame, const Values& results);

// Whether code that runs once, for this many cycles, is better compiled quickly than well.
bool is_negligible(const plan::ProgramPlan& program, double cycles);

}  // namespace rabbet::kernel
