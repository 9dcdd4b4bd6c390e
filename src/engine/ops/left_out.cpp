#include "ops/left_out.h"

#include <array>

#include "base/error.h"

namespace mx {
namespace {

struct Family {
  const char* description;
  /// How its names start.
  std::array<const char*, 5> prefixes;
};

constexpr Family kFamilies[] = {
    {"sparse storage",
     {"_sparse_", "_square_sum", "_scatter_elemwise", "_scatter_plus", "_scatter_minus"}},
    {"quantisation", {"_contrib_quant", "_contrib_dequant", "_contrib_requant", "_sg_"}},
    {"most contributed operators", {"_contrib_"}},
    {"the NumPy interface", {"_np"}},
    {"operators written in Python", {"Custom", "_Custom", "_Native", "_NDArray"}},
    {"mixed precision", {"mp_", "_mp_", "amp_"}},
    {"the operators on many weights at once", {"multi_", "_multi_", "preloaded_"}},
    {"control flow", {"_foreach", "_while_loop", "_cond"}},
    {"Gluon's image transforms", {"_image_"}},
};

}  // namespace

void refuse_if_left_out(const std::string& name) {
  for (const Family& family : kFamilies) {
    for (const char* prefix : family.prefixes) {
      if (prefix == nullptr || name.rfind(prefix, 0) != 0) continue;
      fail(ErrorKind::kUnsupported, "The operator \"", name,
           "\" is left out of this package, along with ", family.description, ".");
    }
  }
}

}  // namespace mx
