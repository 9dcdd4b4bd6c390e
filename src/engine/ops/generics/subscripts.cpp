// R's `[` and `[<-`, with positions that count from 1.

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/generics/recycling.h"
#include "ops/registry.h"

namespace mx {
namespace {

/// As a vector of integers that count from 0.
Tensor offsets(Tensor positions) {
  return cast(reshape(positions, {positions.size()}), DType::kInt64) - 1.0;
}

struct TakeParams {
  int64_t dimension = 1;
  int64_t rank = 1;
  bool is_checked = false;
};

Tensor take_positions(const TakeParams& p, Call& call) {
  const Tensor x = p.rank == 1 ? reshape(call[0], {call[0].size()}) : call[0];
  if (x.rank() != p.rank || p.dimension > p.rank) {
    fail(ErrorKind::kShape, "The array has dim ", x.shape(), ", but there are ", p.rank,
         " subscripts.");
  }
  const int axis = static_cast<int>(p.rank - p.dimension);
  const Tensor positions = call[1];
  if (!p.is_checked) {
    const auto end = static_cast<double>(x.dim(axis) + 1);
    refuse_rounded_indices(positions, x.dim(axis));
    fail_if(1.0 - apply(Fn::greater_equal, positions, 1.0) * apply(Fn::lesser, positions, end),
            text("A subscript is NA, or is not from 1 to ", x.dim(axis), "."));
  }
  return take(discardable(x), offsets(positions), axis);
}

Tensor assign_positions(const NoParams& /*p*/, Call& call) {
  const Tensor x = call[0];
  const Tensor at = offsets(call[1]);
  const auto spread = [&](Tensor values) {
    const Tensor each = broadcast_to(repeat_to(values, at.shape()), at.shape());
    return reshape(add_rows(each, at, x.size()), x.shape());
  };
  return where(spread(constant(call.builder, 1, {1})), spread(call[2]), discardable(x));
}

}  // namespace

void declare_generic_subscripts(Registry& ops) {
  ops.add<TakeParams>("_r_take", "One subscript of R's `[`, which drops no dimension.")
      .inputs({{"data", "The array."}, index_input("positions", "They count from 1.")})
      .param("dimension", &TakeParams::dimension, count_from(1), "Which subscript it is.")
      .param("rank", &TakeParams::rank, count_from(1),
             "How many there are. A lone one runs over all the elements.")
      .param("is_checked", &TakeParams::is_checked, any_value(),
             "Whether the positions are known to lie within the array.")
      .typing(Typing::kSame)
      .define(take_positions);

  ops.add("_r_assign", "R's `[<-` with a lone subscript.")
      .inputs({{"data", "The array."},
               index_input("positions", "They count from 1, lie within the array, and all differ."),
               {"value", "The new elements, which are recycled."}})
      .typing(Typing::kSame)
      .define(assign_positions);
}

}  // namespace mx
