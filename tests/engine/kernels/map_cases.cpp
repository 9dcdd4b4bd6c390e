#include "kernels/map_cases.h"

#include <cmath>

#include "kernels/cases.h"
#include "kernels/scalar_reference.h"

namespace mx::test {
namespace {

KernelCase map_case(const std::string& name, const Map& map, const Shape& output,
                    const std::vector<Shape>& shapes, std::vector<Values> inputs = {}) {
  KernelCase c = {case_name(name, output), {map, {}, {}}, std::move(inputs), {}, 2e-6, 1e-6};
  for (uint32_t i = 0; i < shapes.size(); ++i) {
    c.name += case_name(",", shapes[i]);
    c.spec.inputs.push_back({shapes[i]});
    if (c.inputs.size() == i) c.inputs.push_back(noise(element_count(shapes[i]), i));
  }
  c.spec.outputs.assign(map.results.size(), {output});
  c.expected.resize(map.results.size());
  float registers[Map::kMaxInputs + Map::kMaxConstants + Map::kMaxSteps] = {};
  for (int64_t index = 0, size = element_count(output); index < size; ++index) {
    float* next = registers;
    for (size_t i = 0; i < shapes.size(); ++i)
      *next++ = static_cast<float>(c.inputs[i][broadcast_index(index, output, shapes[i])]);
    for (const double constant : map.constants) *next++ = static_cast<float>(constant);
    for (const auto& [fn, args, dtype] : map.steps)
      *next++ = evaluate(fn, registers[args[0]], registers[args[1]], registers[args[2]]);
    for (size_t i = 0; i < map.results.size(); ++i)
      c.expected[i].push_back(registers[map.results[i]]);
  }
  return c;
}

KernelCase function_case(Fn fn, const std::string& kind, std::vector<Values> inputs) {
  const int arity = describe(fn).arity;
  const Shape shape = {static_cast<int64_t>(inputs[0].size())};
  inputs.resize(arity);
  const Map map = {{}, {{fn, {0, 1 % arity, 2 % arity}}}, {arity}};
  return map_case(describe(fn).name + kind, map, shape, std::vector<Shape>(arity, shape), inputs);
}

/// The most of everything, with every step's value still needed at the end.
KernelCase largest_map(const Shape& stretched) {
  const Shape output = {37, 45};
  Map map;
  for (int i = 0; i < Map::kMaxConstants; ++i) map.constants.push_back(static_cast<float>(i) / 32);
  const int first = Map::kMaxInputs + Map::kMaxConstants;
  const int half = Map::kMaxSteps / 2;
  for (int i = 0; i < half; ++i)
    map.steps.push_back({Fn::multiply, {i % Map::kMaxInputs, Map::kMaxInputs + i}});
  for (int i = 0; i < half; ++i)
    map.steps.push_back({Fn::subtract, {first + i, first + half + i - 1}});
  for (int i = 1; i <= Map::kMaxOutputs; ++i) map.results.push_back(first + Map::kMaxSteps - i);
  std::vector<Shape> shapes(Map::kMaxInputs, stretched);
  shapes[0] = output;
  return map_case("largest", map, output, shapes);
}

void add_in_place_cases(KernelCases& cases) {
  // (weight, gradient, momentum, rate) -> (momentum, weight).
  const Map sgd = {{0.9f, 0.01f},
                   {{Fn::multiply_add, {0, 5, 1}},
                    {Fn::negative, {3}},
                    {Fn::multiply, {6, 7}},
                    {Fn::multiply_add, {2, 4, 8}},
                    {Fn::add, {0, 9}}},
                   {9, 10}};
  // Each output overwrites an input that the other one needs.
  const Map butterfly = {{}, {{Fn::add, {0, 1}}, {Fn::subtract, {0, 1}}}, {2, 3}};
  for (const int64_t size : {1, 7, 16, 1031, 50001}) {
    cases.push_back(map_case("sgd", sgd, {size}, {{size}, {size}, {size}, {1}}));
    cases.back().in_place = {{0, 2}, {1, 0}};
    cases.push_back(map_case("butterfly", butterfly, {size}, {{size}, {size}}));
    cases.back().in_place = {{0, 0}, {1, 1}};
  }
}

}  // namespace

KernelCases scalar_function_cases() {
  const Values special = {NAN,  INFINITY, -HUGE_VAL,  0,      1,       -1,   0.5,
                          -0.5, 2.5,      -1.5,       3,      0x1p-40, 88.5, -80.25,
                          100,  -200.5,   0x1p23 + 1, 0x1p40, -0x1p40};
  KernelCases cases;
  for (const Fn fn : kScalarFunctions) {
    cases.push_back(function_case(fn, " near 0", {noise(203, 0), noise(203, 1), noise(203, 2)}));
    cases.push_back(
        function_case(fn, " wide", {noise(301, 3, -12, 12), noise(301, 4, -3, 3), noise(301, 5)}));
    cases.push_back(function_case(fn, " special", combinations(special, describe(fn).arity)));
  }
  // These must be accurate relative to their results, however small.
  for (const Fn fn : {Fn::exp, Fn::expm1, Fn::tanh, Fn::sigmoid, Fn::log, Fn::log1p, Fn::sqrt}) {
    for (const double range : {1e-4, 2.0, 80.0}) {
      cases.push_back(function_case(fn, " relative", {noise(2001, 6, -range, range)}));
      cases.back().relative = 1e-6;
      cases.back().absolute = 0;
    }
  }
  return cases;
}

KernelCases map_cases() {
  // (x, a, b) -> tanh(x * (a * a + 0.5) + b), which has steps that need only `a`.
  const Map affine = {
      {0.5f}, {{Fn::multiply_add, {1, 1, 3}}, {Fn::multiply_add, {0, 4, 2}}, {Fn::tanh, {5}}}, {6}};
  const Map copy = {{}, {{Fn::identity, {0}}}, {1}};
  KernelCases cases;
  for (const Shape& shape : std::vector<Shape>{
           {1, 1}, {5, 1}, {7001, 3}, {100, 10}, {333, 16}, {1501, 20}, {9, 257}, {3, 1300}}) {
    const Shape row = {shape[1]};
    const Shape column = {shape[0], 1};
    cases.push_back(map_case("affine", affine, shape, {shape, row, row}));
    cases.push_back(map_case("affine", affine, shape, {shape, column, {1}}));
    cases.push_back(map_case("affine", affine, shape, {column, {1}, row}));
    cases.push_back(map_case("copy", copy, shape, {row}));
    cases.push_back(map_case("fill", {{2.5f}, {{Fn::identity, {0}}}, {1}}, shape, {}));
  }
  for (const Shape& shape : std::vector<Shape>{{6, 5, 4, 3}, {4, 7, 33, 29}}) {
    cases.push_back(map_case("affine", affine, shape, {shape, {shape[1], 1, 1}, {shape[3]}}));
    cases.push_back(map_case(
        "affine", affine, shape,
        {{shape[0], 1, shape[2], 1}, {shape[1], 1, shape[3]}, {shape[0], 1, 1, shape[3]}}));
  }
  for (const Shape& stretched : std::vector<Shape>{{37, 45}, {45}, {37, 1}, {1}})
    cases.push_back(largest_map(stretched));
  add_in_place_cases(cases);
  return cases;
}

}  // namespace mx::test
