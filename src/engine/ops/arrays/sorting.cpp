// Sorting, and running sums.

#include "ir/positions.h"
#include "ops/common.h"
#include "ops/integer_results.h"
#include "ops/registry.h"

namespace mx {
namespace {

enum class Wanted { kIndices, kValues, kBoth, kMask };

struct SortParams {
  std::optional<int64_t> axis = -1;
  bool ascending = true;
  DType dtype = DType::kFloat32;
  int64_t count = 0;
};

struct TopParams : SortParams {
  TopParams() : SortParams{-1, false, DType::kFloat32, 1} {}
  Wanted wanted = Wanted::kIndices;
};

/// An array and one of its axes. With no axis, the array is one vector.
struct Series {
  Series(Tensor data, std::optional<int64_t> given)
      : x(given ? data : reshape(data, {data.size()})),
        axis(resolve_axis(given.value_or(0), x.rank())) {}

  int64_t length() const { return x.dim(axis); }

  Tensor x;
  int axis;
};

Tensor best_positions(const SortParams& p, const Series& series) {
  if (p.count > series.length()) {
    fail(ErrorKind::kShape, "`k` is ", p.count, ", but there are only ", series.length(),
         " values to choose from.");
  }
  return slice_along(sorting_order(series.x, series.axis, !p.ascending), series.axis, 0,
                     p.count < 1 ? series.length() : p.count);
}

Tensor positions_in(DType dtype, Tensor positions, const Series& series) {
  require_room_for_positions(dtype, series.length() - 1);
  return cast(positions, dtype);
}

Tensors choose_best(const SortParams& p, Wanted wanted, Tensor data) {
  const Series series(data, p.axis);
  const Tensor positions = best_positions(p, series);
  if (wanted == Wanted::kIndices) return {positions_in(p.dtype, positions, series)};
  if (wanted == Wanted::kMask) {
    const Tensor ones = constant(data.builder(), 1, positions.shape());
    const Tensor mask = add_along(ones, positions, series.axis, series.length());
    return {cast(reshape(mask, data.shape()), data.dtype())};
  }
  const Tensor values = take_along(series.x, positions, series.axis);
  if (wanted == Wanted::kValues) return {values};
  return {values, positions_in(p.dtype, positions, series)};
}

/// MXNet numbers the outputs wherever it keeps a second, hidden one for the gradient.
std::vector<std::string> top_outputs(const TopParams& p) {
  if (p.wanted == Wanted::kBoth) return {"output0", "output1"};
  return {p.wanted == Wanted::kValues ? "output0" : "output"};
}

constexpr const char* kAxisHelp =
    MX_AXIS_HELP("The axis to work along, or `\"None\"` for the whole array as one vector.");
constexpr const char* kTypeHelp = "The type of the positions.";

Declaration<SortParams> add_sort(Registry& ops, const char* name, const char* help, Wanted wanted) {
  return ops.add<SortParams>(name, text(help, " Ties keep their order, and `NaN` comes last."))
      .param("axis", &SortParams::axis, any_value(), kAxisHelp)
      .param("is_ascend", &SortParams::ascending, any_value(), "Whether the smallest comes first.")
      .typing(Typing::kOwn)
      .define(
          [wanted](const SortParams& p, Call& call) { return choose_best(p, wanted, call[0]); });
}

struct SumParams {
  std::optional<int64_t> axis;
  std::optional<DType> dtype;
};

Tensor cumulative_sum(const SumParams& p, Call& call) {
  const DType given = call[0].dtype();
  const DType dtype = p.dtype.value_or(is_real(given) ? given : DType::kInt64);
  const Series series(cast(call[0], dtype), p.axis);
  const Tensor sums = running_sum(series.x, series.axis);
  if (is_real(dtype)) return cast(sums, dtype);
  return checked_integers(sums, running_sum(cast(series.x, DType::kFloat32), series.axis), dtype);
}

}  // namespace

void declare_sorting(Registry& ops) {
  add_sort(ops, "sort", "Sorts along an axis.", Wanted::kValues).outputs([](const SortParams&) {
    return std::vector<std::string>{"output0"};
  });

  add_sort(ops, "argsort", "The positions, counted from 0, that sort an array along an axis.",
           Wanted::kIndices)
      .param("dtype", &SortParams::dtype, one_of(dtype_names()), kTypeHelp);

  ops.add<TopParams>("topk",
                     "Finds the largest or smallest elements along an axis. The best comes first, "
                     "the earlier wins a tie, and `NaN` comes last.")
      .param("axis", &TopParams::axis, any_value(), kAxisHelp)
      .param("k", &TopParams::count, any_value(), "How many to find. Below 1, all of them.")
      .param("ret_typ", &TopParams::wanted, one_of({"indices", "value", "both", "mask"}),
             "The result: positions from 0, values, values and then positions, or an array like "
             "`data` with 1 for each element found and 0 for the rest.")
      .param("is_ascend", &TopParams::ascending, any_value(), "Whether to find the smallest.")
      .param("dtype", &TopParams::dtype, one_of(dtype_names()), kTypeHelp)
      .outputs(top_outputs)
      .typing(Typing::kOwn)
      .define([](const TopParams& p, Call& call) { return choose_best(p, p.wanted, call[0]); });

  ops.add<SumParams>("cumsum", "The running sums along an axis.")
      .alias("_np_cumsum")
      .inputs({{"a", "The input."}})
      .param("axis", &SumParams::axis, any_value(),
             MX_AXIS_HELP("The axis to sum along; by default the whole array, as one vector."))
      .param("dtype", &SumParams::dtype, one_of(dtype_names()),
             "The type to convert `a` to first, and so of the result. By default "
             "integers give int64.")
      .typing(Typing::kOwn)
      .define(cumulative_sum);
}

}  // namespace mx
