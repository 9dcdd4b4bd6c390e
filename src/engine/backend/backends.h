#pragma once

#include "backend/cpu/isa.h"
#include "backend/gpu/counting.h"
#include "backend/gpu/disk_cache.h"
#include "backend/gpu/fallbacks.h"
#include "backend/gpu/selection.h"

// What a host may ask of the backends, beyond device_for().

namespace mx {

using cpu::instruction_set;
using cpu::instruction_sets;
using cpu::set_instruction_set;

using gpu::count_work;
using gpu::counting_device;
using gpu::fallbacks;
using gpu::finish_work;
using gpu::kernel_cache_folder;
using gpu::set_kernel_cache_folder;
using gpu::survey;

}  // namespace mx
