// Arrays filled with one number.

#include "ops/common.h"
#include "ops/registry.h"

namespace mx {
namespace {

struct FillParams {
  Shape shape;
  DType dtype = DType::kFloat32;
  double value = 0;
};

Tensor filled(const FillParams& p, Builder& builder, double value) {
  if (p.shape.empty()) fail(ErrorKind::kArgument, "`shape` is needed.");
  return constant(builder, value, p.shape, p.dtype);
}

Declaration<FillParams> add_source(Registry& ops, const std::string& name,
                                   const std::string& help) {
  return ops.add<FillParams>(name, help)
      .inputs({})
      .param("shape", &FillParams::shape, at_least(1), "The dim of the array.")
      .ignored_param("ctx", ParamKind::kText)
      .param("dtype", &FillParams::dtype, one_of(dtype_names()), "The storage type.")
      .typing(Typing::kOwn);
}

void add_filled(Registry& ops, const char* word, double value) {
  add_source(ops, text("_", word), text("An array of ", word, "."))
      .define([value](const FillParams& p, Call& call) { return filled(p, call.builder, value); });

  ops.add(text(word, "_like"), text("An array of ", word, " with the dim and type of another."))
      .same_shapes()
      .typing(Typing::kOwn)
      .define([value](const NoParams&, Call& call) { return constant_like(call[0], value); });
}

}  // namespace

void declare_constants(Registry& ops) {
  add_filled(ops, "zeros", 0);
  add_filled(ops, "ones", 1);
  add_source(ops, "_full", "An array filled with one number.")
      .param("value", &FillParams::value, required(), "The number.")
      .define([](const FillParams& p, Call& call) { return filled(p, call.builder, p.value); });
}

}  // namespace mx
