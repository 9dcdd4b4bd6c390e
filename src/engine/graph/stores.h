#pragma once

#include "ir/builder.h"

namespace mx {

/// Turns every store into an instruction's output, whose Value::slot then names the slot. A value
/// is written straight to its slot if nothing still needs the slot's old contents, and is otherwise
/// copied there at the end of the phase.
void resolve_stores(Computation& computation);

/// Where elementwise work fills a new array and could overwrite an input, that input is made in the
/// array too. New memory is outside the cache, and a product hides the wait for it behind its
/// arithmetic, as elementwise work cannot. It comes after resolve_stores().
void work_in_new_arrays(Computation& computation);

}  // namespace mx
