#pragma once

#include "ir/builder.h"

// The custom calls with which XLA's builder asks for factorisations, and which its compiler expands itself. They keep
// LAPACK's conventions, as Rabbet's ops do.

namespace rabbet::passes {

Values expand_qr_call(Builder& builder, const Node& call);
Values expand_householder_call(Builder& builder, const Node& call);
Values expand_lu_call(Builder& builder, const Node& call);
Values expand_eigh_call(Builder& builder, const Node& call);

}  // namespace rabbet::passes
