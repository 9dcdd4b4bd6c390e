#include "gpu/cases.h"

namespace mx::gpu {
namespace {

using Cases = std::vector<Case>;

TensorType flat(int64_t count, DType dtype = DType::kFloat32) { return {{count}, dtype}; }
int64_t volume(const Window::Extents& e) { return e[0] * e[1] * e[2]; }

/// Every scalar function, as many to a kernel as it has outputs.
void add_formulas(Cases& cases) {
  for (int fn = 0; fn < scalar_function_count();) {
    Map map;
    for (int output = 0; output < Map::kMaxOutputs && fn < scalar_function_count(); ++output) {
      map.steps.push_back({static_cast<Fn>(fn++), {0, 1, 2}});
      map.results.push_back(3 + output);
    }
    const KernelSpec spec{map, std::vector(3, flat(1100)),
                          std::vector(map.steps.size(), flat(1100))};
    cases.push_back({spec});
  }
}

void add_broadcasts(Cases& cases) {
  const Map map{{0.25f},
                {{Fn::multiply_add, {0, 1, 2}}, {Fn::multiply_add, {5, 4, 3}}, {Fn::add, {6, 0}}},
                {7, 5}};
  const TensorType whole{{3, 7, 5, 11}};
  cases.push_back({{map, {whole, {{11}}, {{11}}, {{1}}}, {whole, whole}}});
  cases.push_back({{map, {{{3, 1, 5, 1}}, whole, {{7, 1, 11}}, {{5, 11}}}, {whole, whole}}});
  cases.push_back({{Map{{1.5f}, {{Fn::identity, {0}}}, {1}}, {}, {flat(1025)}}});
}

void add_copies(Cases& cases) {
  const auto add = [&](const std::vector<Rearrange::Piece>& pieces, int64_t from, int64_t to,
                       DType dtype) {
    cases.push_back(
        {{Rearrange{pieces}, {flat(from, dtype)}, {flat(to, dtype)}}, Values::kRawBytes, 0});
  };
  for (const DType dtype : {DType::kFloat32, DType::kUint8, DType::kFloat16, DType::kInt64}) {
    add({{{3, 33, 70}, {0, 0, {2310, 1, 33}}, {0, 0, {2310, 70, 1}}}}, 6930, 6930, dtype);
    add({{{5, 9}, {0, 44, {-9, -1}}, {0, 13, {12, 1}}}, {{2}, {0, 3, {0}}, {0, 1, {1}}}}, 45, 85,
        dtype);
  }
  add({{{4, 500, 3}, {0, 0, {1500, 1, 500}}, {0, 0, {1500, 3, 1}}}}, 6000, 6000, DType::kFloat32);
  add({{{2, 3, 2, 3, 2}, {0, 0, {1, 2, 6, 12, 36}}, {0, 0, {36, 12, 6, 2, 1}}}}, 72, 72,
      DType::kFloat32);
}

void add_casts(Cases& cases) {
  for (size_t from = 0; from < dtype_names().size(); ++from) {
    for (size_t to = 0; to < dtype_names().size(); ++to) {
      const KernelSpec spec{
          Cast{}, {flat(20001, static_cast<DType>(from))}, {flat(20001, static_cast<DType>(to))}};
      cases.push_back({spec, Values::kRawBytes, 0});
    }
  }
}

void add_generators(Cases& cases) {
  cases.push_back({{Iota{}, {}, {flat(777)}}, Values::kSmooth, 0});
  const TensorType key = flat(4, DType::kInt32);
  cases.push_back(
      {{Random{Random::Kind::kUniform, 0xF0000003}, {key}, {flat(1031)}}, Values::kRawBytes, 0});
  cases.push_back({{Random{Random::Kind::kNormal, 1}, {key}, {flat(1030)}}, Values::kRawBytes});
}

void add_reductions(Cases& cases) {
  using Kind = Reduce::Kind;
  for (const Axis& axis : {Axis{1, 1, 1}, Axis{301, 10, 1}, Axis{3, 1000, 1}, Axis{1, 70001, 1},
                           Axis{1, 5003, 20}, Axis{2, 700, 70}, Axis{5, 3, 300}, Axis{40, 7, 3}}) {
    const TensorType whole = flat(axis.outer * axis.length * axis.inner);
    const TensorType reduced = flat(axis.outer * axis.inner);
    const double rounding = 2e-5 + 2e-8 * static_cast<double>(axis.length);
    cases.push_back({{Reduce{Kind::kSum, axis}, {whole}, {reduced}}, Values::kTied, 0});
    cases.push_back(
        {{Reduce{Kind::kProduct, axis}, {whole}, {reduced}}, Values::kNearOne, rounding});
    for (const Kind kind : {Kind::kMax, Kind::kMin, Kind::kArgMax, Kind::kArgMin}) {
      for (const Values values : {Values::kSmooth, Values::kWithNaN}) {
        cases.push_back({{Reduce{kind, axis}, {whole}, {reduced}}, values, 0});
      }
    }
    cases.push_back({{Moments{axis}, {whole}, {reduced, reduced}}, Values::kFarMean, 1e-4});
    cases.push_back(
        {{CenteredSums{axis}, {whole, whole, reduced}, {reduced, reduced}}, Values::kTied, 0});
    for (const bool log : {false, true}) cases.push_back({{Softmax{axis, log}, {whole}, {whole}}});
  }
}

void add_indexing(Cases& cases) {
  for (const Indexing& indexing :
       {Indexing{{1, 50, 24}, 2100}, Indexing{{3, 7, 100}, 5}, Indexing{{1, 1, 1}, 1},
        Indexing{{300, 10, 1}, 1, true}, Indexing{{2, 4, 3}, 9, true}}) {
    const Axis& axis = indexing.axis;
    const TensorType table = flat(axis.outer * axis.length * axis.inner);
    const TensorType picked = flat(axis.outer * indexing.count * axis.inner);
    for (const DType dtype : {DType::kFloat32, DType::kInt32}) {
      const TensorType indices =
          flat(indexing.per_element ? picked.shape[0] : indexing.count, dtype);
      cases.push_back({{Gather{indexing}, {table, indices}, {picked}}, Values::kIndices, 0});
      cases.push_back({{ScatterAdd{indexing}, {picked, indices}, {table}}, Values::kIndices});
    }
  }
}

// Small whole numbers multiply and add exactly, in any order and even in TF32.
void add_products(Cases& cases) {
  for (const int64_t batch : {1, 3}) {
    for (const int transposes : {0, 1, 2, 3}) {
      const MatMul product{batch, 13, 37, 21, (transposes & 1) != 0, (transposes & 2) != 0, {}};
      cases.push_back(
          {{product, {flat(batch * 13 * 21), flat(batch * 21 * 37)}, {flat(batch * 13 * 37)}},
           Values::kTied,
           0});
    }
  }
}

void add_convolution(Cases& cases, const Window& window, int64_t in, int64_t out, int64_t groups) {
  using Pass = Convolution::Pass;
  const TensorType x = flat(window.batch * volume(window.input) * in);
  const TensorType y = flat(window.batch * volume(window.output) * out);
  const TensorType w = flat(out * in / groups * volume(window.kernel));
  const auto add = [&](Pass pass, const TensorType& a, const TensorType& b, const TensorType& c) {
    cases.push_back(
        {{Convolution{pass, window, in, out, groups, {}}, {a, b}, {c}}, Values::kTied, 1e-3});
  };
  add(Pass::kForward, x, w, y);
  add(Pass::kDataGradient, y, w, x);
  add(Pass::kWeightGradient, y, x, w);
}

void add_windows(Cases& cases) {
  const Window padded{2, {1, 9, 8}, {1, 5, 4}, {1, 3, 3}, {1, 2, 2}, {1, 1, 1}, {0, 1, 1}};
  const Window overhanging{2, {4, 5, 7}, {2, 2, 3}, {2, 3, 2}, {2, 3, 3}, {1, 1, 1}, {0, 0, 0}};
  const Window dilated{3, {3, 7, 9}, {2, 7, 3}, {2, 3, 2}, {1, 1, 3}, {1, 2, 2}, {0, 2, 0}};
  add_convolution(cases, padded, 9, 5, 1);
  add_convolution(cases, padded, 4, 4, 4);
  add_convolution(cases, dilated, 4, 6, 2);
  add_convolution(cases, {2, {1, 4, 5}, {1, 4, 5}}, 6, 4, 1);
  // Its patches are too many to unfold at once.
  add_convolution(cases, {3, {1, 1, 7000}, {1, 1, 4001}, {1, 1, 3000}}, 1, 1, 1);

  using Kind = Pool::Kind;
  for (const Window& window : {padded, overhanging}) {
    const TensorType x = flat(window.batch * volume(window.input) * 5);
    const TensorType y = flat(window.batch * volume(window.output) * 5);
    cases.push_back({{Pool{Kind::kMax, window, 5}, {x}, {y}}, Values::kWithNaN, 0});
    for (const Kind kind : {Kind::kSum, Kind::kMean, Kind::kMeanInside}) {
      cases.push_back({{Pool{kind, window, 5}, {x}, {y}}});
      cases.push_back({{PoolGradient{{kind, window, 5}}, {y}, {x}}});
    }
    cases.push_back({{PoolGradient{{Kind::kMax, window, 5}}, {y, x, y}, {x}}, Values::kTied, 0});
  }
}

}  // namespace

std::vector<Case> kernel_cases() {
  Cases cases;
  for (const auto add : {add_formulas, add_broadcasts, add_copies, add_casts, add_generators,
                         add_reductions, add_indexing, add_products, add_windows}) {
    add(cases);
  }
  return cases;
}

}  // namespace mx::gpu
