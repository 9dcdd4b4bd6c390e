#pragma once

#include "ir/builder.h"

namespace mx {

/// Turns every store into an instruction's output, whose Value::slot then names the slot. A value
/// is written straight to its slot if nothing still needs the slot's old contents, and is otherwise
/// copied there at the end of the phase.
void resolve_stores(Computation& computation);

}  // namespace mx
