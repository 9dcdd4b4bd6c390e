#pragma once

#include "backend/cpu/isa.h"

// What a host may ask of the backends, beyond device_for().

namespace mx {

using cpu::instruction_set;
using cpu::instruction_sets;
using cpu::set_instruction_set;

}  // namespace mx
