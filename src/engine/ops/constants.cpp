// Arrays filled with one number.

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct FillParams {
  Shape shape;
  DType dtype = DType::kFloat32;
};

void add_filled(Registry& ops, const char* word, double value) {
  ops.add<FillParams>(text("_", word), text("An array of ", word, "."))
      .inputs({})
      .param("shape", &FillParams::shape, at_least(1), "The dim of the array.")
      .ignored_param("ctx", ParamKind::kText)
      .param("dtype", &FillParams::dtype, one_of(dtype_names()), "The storage type.")
      .handles_dtypes()
      .define([value](const FillParams& p, Call& call) {
        if (p.shape.empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
        return cast(constant(call.builder, value, p.shape), p.dtype);
      });

  ops.add(text(word, "_like"), text("An array of ", word, " with the dim and type of another."))
      .same_shapes()
      .handles_dtypes()
      .define([value](const NoParams&, Call& call) {
        return cast(constant(call.builder, value, call[0].shape()), call[0].dtype());
      });
}

}  // namespace

void declare_constants(Registry& ops) {
  add_filled(ops, "zeros", 0);
  add_filled(ops, "ones", 1);
}

}  // namespace mx
