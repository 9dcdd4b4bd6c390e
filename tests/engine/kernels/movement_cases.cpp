// Cases for the families that move or make elements.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "kernels/cases.h"

namespace mx::test {
namespace {

/// Whole numbers that every dtype holds.
Values small_integers(int64_t count, uint32_t seed) {
  Values values = noise(count, seed, 1, 127);
  for (double& value : values) value = std::floor(value);
  return values;
}

KernelCase rearrange_case(const std::string& name, const std::vector<Rearrange::Piece>& pieces,
                          const Shape& input_sizes, const Shape& output_sizes, DType dtype) {
  KernelCase c = {case_name(name + " of " + name_of(dtype), pieces[0].extents),
                  {Rearrange{pieces}, {}, {}},
                  {},
                  {}};
  for (const int64_t size : input_sizes) {
    c.spec.inputs.push_back({{size}, dtype});
    c.inputs.push_back(small_integers(size, c.inputs.size()));
  }
  for (const int64_t size : output_sizes) {
    c.spec.outputs.push_back({{size}, dtype});
    c.expected.emplace_back(size);
  }
  for (const auto& [extents, from, to] : pieces) {
    for (int64_t i = 0, count = element_count(extents); i < count; ++i) {
      int64_t source = from.offset;
      int64_t target = to.offset;
      int64_t rest = i;
      for (size_t axis = 0; axis < extents.size(); rest /= extents[axis++]) {
        source += rest % extents[axis] * from.strides[axis];
        target += rest % extents[axis] * to.strides[axis];
      }
      c.expected[to.operand][target] = c.inputs[from.operand][source];
    }
  }
  return c;
}

KernelCase transpose_case(const Shape& shape, const Shape& axes, DType dtype = DType::kFloat32) {
  Rearrange::Piece piece;
  for (const int64_t axis : axes) {
    piece.extents.push_back(shape[axis]);
    piece.from.strides.push_back(dense_strides(shape)[axis]);
  }
  piece.to.strides = dense_strides(piece.extents);
  return rearrange_case("transpose", {piece}, {element_count(shape)}, {element_count(shape)},
                        dtype);
}

KernelCase indexing_case(const Indexing& op, bool is_gather, DType index_type) {
  const Axis& axis = op.axis;
  const TensorType table = {{axis.outer, axis.length, axis.inner}};
  const TensorType picks = {{axis.outer, op.count, axis.inner}};
  const TensorType index = {op.per_element ? picks.shape : Shape{op.count}, index_type};
  const TensorType& input = is_gather ? table : picks;
  const TensorType& output = is_gather ? picks : table;
  const Values x = small_integers(element_count(input.shape), 0);
  Values indices = noise(element_count(index.shape), 1, -2, static_cast<double>(axis.length + 2));
  if (index_type == DType::kFloat32 && indices.size() > 4) {
    const Values wild = {NAN, HUGE_VAL, -HUGE_VAL, 0x1p100};
    std::copy(wild.begin(), wild.end(), indices.begin());
  }
  if (index_type == DType::kInt64 && indices.size() > 4) {
    // Their low halves would be in range.
    const Values wild = {0x1p32 + 1, -0x1p32 + 1, 0x1p62, -0x1p63};
    std::copy(wild.begin(), wild.end(), indices.begin());
  }
  Values y(element_count(output.shape));
  for (int64_t pick = 0, count = element_count(picks.shape); pick < count; ++pick) {
    const double raw = indices[op.per_element ? pick : pick / axis.inner % op.count];
    const auto row = static_cast<int64_t>(
        std::isnan(raw) ? 0 : std::clamp(raw, 0.0, static_cast<double>(axis.length - 1)));
    const int64_t at =
        (pick / axis.inner / op.count * axis.length + row) * axis.inner + pick % axis.inner;
    y[is_gather ? pick : at] += x[is_gather ? at : pick];
  }
  const Primitive primitive = is_gather ? Primitive(Gather{op}) : Primitive(ScatterAdd{op});
  return {case_name(family_name(primitive),
                    {axis.outer, axis.length, axis.inner, op.count, op.per_element}),
          {primitive, {input, index}, {output}},
          {x, indices},
          {y}};
}

KernelCase iota_case(int64_t size) {
  Values positions(size);
  std::iota(positions.begin(), positions.end(), 0.0);
  return {case_name("Iota", {size}), {Iota{}, {}, {{{size}}}}, {}, {positions}};
}

KernelCase random_case(Random::Kind kind, int64_t size) {
  constexpr uint32_t kStream = 5;
  const RandomKey key = {12345, 0xFFFFFFF9, 77, 1};
  Values y;
  for (uint32_t block = 0; block < ceil_div(size, 4); ++block) {
    for (const uint32_t word : philox(key, kStream, block)) y.push_back((word >> 8) * 0x1p-24);
  }
  const bool is_normal = kind == Random::Kind::kNormal;
  for (size_t i = 0; is_normal && i < y.size(); i += 2) {
    const double radius = std::sqrt(-2 * std::log(1 - y[i]));
    const double angle = 2 * std::acos(-1.0) * y[i + 1];
    y[i] = radius * std::cos(angle);
    y[i + 1] = radius * std::sin(angle);
  }
  y.resize(size);
  return {case_name("Random", {size}),
          {Random{kind, kStream}, {{{4}, DType::kInt32}}, {{{size}}}},
          {{12345, -7, 77, 1}},
          {y},
          0,
          is_normal ? 1e-5 : 0};
}

}  // namespace

KernelCases rearrange_cases() {
  KernelCases cases;
  for (const Shape& shape : std::vector<Shape>{{1, 1, 1},
                                               {5, 3, 1024},
                                               {3, 1025, 3},
                                               {7, 50, 16},
                                               {3, 20, 143},
                                               {2, 9, 5},
                                               {1, 301, 203},
                                               {4, 2, 2}}) {
    cases.push_back(transpose_case(shape, {0, 2, 1}));
    cases.push_back(transpose_case(shape, {1, 0, 2}));
    cases.push_back(transpose_case(shape, {2, 1, 0}));
  }
  cases.push_back(transpose_case({100003}, {0}));
  cases.push_back(transpose_case({3, 4, 5, 6, 7}, {3, 0, 4, 2, 1}));
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kUint8, DType::kInt32}) {
    cases.push_back(transpose_case({3, 17, 19}, {0, 2, 1}, dtype));
    const Rearrange::View left = {0, 0, {3, 1}};
    const Rearrange::View right = {1, 0, {20, 1}};
    const Rearrange::View joined_left = {0, 0, {23, 1}};
    const Rearrange::View joined_right = {0, 3, {23, 1}};
    cases.push_back(rearrange_case("join",
                                   {{{9, 3}, left, joined_left}, {{9, 20}, right, joined_right}},
                                   {27, 180}, {207}, dtype));
    cases.push_back(rearrange_case("split",
                                   {{{9, 3}, joined_left, left}, {{9, 20}, joined_right, right}},
                                   {207}, {27, 180}, dtype));
    cases.push_back(rearrange_case("reverse", {{{6, 7}, {0, 41, {-7, -1}}, {0, 0, {7, 1}}}}, {42},
                                   {42}, dtype));
    cases.push_back(
        rearrange_case("spread", {{{6, 7}, {0, 0, {7, 1}}, {0, 17, {16, 2}}}}, {42}, {130}, dtype));
    cases.push_back(
        rearrange_case("repeat", {{{6, 7}, {0, 0, {1, 0}}, {0, 0, {7, 1}}}}, {6}, {42}, dtype));
    cases.push_back(rearrange_case("mirror", {{{20, 18}, {0, 380, {1, -20}}, {0, 342, {-18, 1}}}},
                                   {400}, {360}, dtype));
  }
  return cases;
}

KernelCases source_cases() {
  KernelCases cases;
  for (const int64_t size : {1, 6, 64, 67, 40003}) {
    cases.push_back(iota_case(size));
    cases.push_back(random_case(Random::Kind::kUniform, size));
    cases.push_back(random_case(Random::Kind::kNormal, size));
  }
  return cases;
}

KernelCases indexing_cases() {
  const Indexing geometries[] = {
      {{1, 1, 1}, 1},  {{1, 50, 1}, 16},        {{1, 65, 37}, 2000},  {{1, 90, 784}, 100},
      {{5, 7, 3}, 11}, {{100, 10, 1}, 1, true}, {{3, 6, 5}, 4, true}, {{4, 50, 21}, 200, true}};
  KernelCases cases;
  for (const Indexing& op : geometries) {
    for (const DType index_type : {DType::kFloat32, DType::kInt32}) {
      cases.push_back(indexing_case(op, true, index_type));
      cases.push_back(indexing_case(op, false, index_type));
    }
  }
  return cases;
}

KernelCases typed_movement_cases() {
  KernelCases cases;
  for (const DType dtype : {DType::kFloat64, DType::kInt64})
    cases.push_back(in_type(iota_case(40003), dtype));
  const auto add = [&](KernelCase c, DType dtype) {
    const DType index_type = c.spec.inputs[1].dtype;
    if (dtype == DType::kFloat64) {
      // Sums stay exact, and are no longer floats.
      for (Values* values : {&c.inputs[0], &c.expected[0]}) {
        for (double& value : *values) value *= 1 + 0x1p-30;
      }
    }
    cases.push_back(dtype == DType::kInt64 ? scaled_to_int64(c) : in_type(c, dtype));
    cases.back().spec.inputs[1].dtype = index_type;
  };
  for (const Indexing& op :
       {Indexing{{1, 65, 37}, 1100}, Indexing{{5, 7, 1}, 11}, Indexing{{3, 6, 5}, 9, true}}) {
    for (const DType index_type : {DType::kFloat32, DType::kInt32, DType::kInt64}) {
      for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt64}) {
        add(indexing_case(op, true, index_type), dtype);
        add(indexing_case(op, false, index_type), dtype);
      }
      for (const DType dtype : {DType::kInt8, DType::kBfloat16, DType::kInt32})
        add(indexing_case(op, true, index_type), dtype);
    }
  }
  return cases;
}

}  // namespace mx::test
