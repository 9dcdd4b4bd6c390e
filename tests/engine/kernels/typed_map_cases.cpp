// Maps of types other than float32. Each distinct Map costs a GPU a compilation, so one Map here
// tries as many functions or conversions as it may have outputs.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cases.h"
#include "kernels/map_cases.h"
#include "kernels/scalar_reference.h"

namespace mx::test {
namespace {

constexpr DType kFloat32 = DType::kFloat32;
constexpr DType kFloat64 = DType::kFloat64;
constexpr DType kInt64 = DType::kInt64;

/// A value of any type.
struct Register {
  DType dtype = kFloat64;
  int64_t word = 0;

  template <class T>
  static Register of(T value, DType dtype) {
    Register result{dtype};
    convert(&value, dtype, &result.word, dtype, 1);
    return result;
  }
  template <class T>
  T as(DType to) const {
    T value{};
    convert(&word, dtype, &value, to, 1);
    return value;
  }
};

Register run_step(const Map::Step& step, const std::vector<Register>& registers) {
  const auto with = [&](auto like, auto function) {
    const auto arg = [&](int i) { return registers[step.args[i]].as<decltype(like)>(step.dtype); };
    return Register::of(function(step.fn, arg(0), arg(1), arg(2)), step.dtype);
  };
  if (step.fn == Fn::identity) return {step.dtype, registers[step.args[0]].as<int64_t>(step.dtype)};
  if (step.dtype == kInt64) return with(int64_t{}, evaluate_int64);
  return step.dtype == kFloat64 ? with(double{}, evaluate_float64) : with(float{}, evaluate);
}

Words words_in(DType dtype, const Values& values) {
  Words words;
  for (const double value : values)
    words.push_back(Register::of(value, kFloat64).as<int64_t>(dtype));
  return words;
}

KernelCase typed_case(const std::string& name, const Map& map, const Shape& output,
                      const std::vector<TensorType>& types, const std::vector<Words>& inputs) {
  KernelCase c = {case_name(name, output), {map, types, {}}, {}, {}};
  c.inputs.resize(inputs.size());
  c.expected.resize(map.results.size());
  for (size_t i = 0; i < inputs.size(); ++i) c.input_words[i] = inputs[i];
  std::vector<Register> registers;
  for (int64_t index = 0, size = element_count(output); index < size; ++index) {
    registers.clear();
    for (size_t i = 0; i < inputs.size(); ++i)
      registers.push_back(
          {types[i].dtype, inputs[i][broadcast_index(index, output, types[i].shape)]});
    for (const double constant : map.constants)
      registers.push_back(Register::of(constant, kFloat64));
    for (const Map::Step& step : map.steps) registers.push_back(run_step(step, registers));
    for (size_t i = 0; i < map.results.size(); ++i) {
      const Register& result = registers[map.results[i]];
      if (result.dtype == kInt64) {
        c.expected_words[i].push_back(result.word);
      } else {
        c.expected[i].push_back(result.as<double>(kFloat64));
      }
    }
  }
  for (const int result : map.results) c.spec.outputs.push_back({output, registers[result].dtype});
  return c;
}

/// Makes each step an output. The steps read only the inputs, which are of one type and length.
void add_side_by_side(KernelCases& cases, const std::string& kind,
                      const std::vector<Map::Step>& steps, DType dtype,
                      const std::vector<Words>& inputs, double relative = 0, double absolute = 0) {
  const Shape shape = {static_cast<int64_t>(inputs[0].size())};
  for (size_t first = 0; first < steps.size(); first += Map::kMaxOutputs) {
    Map map;
    std::string name = kind + " " + name_of(dtype) + " to";
    for (size_t i = first; i < std::min(first + Map::kMaxOutputs, steps.size()); ++i) {
      map.results.push_back(static_cast<int>(inputs.size() + map.steps.size()));
      map.steps.push_back(steps[i]);
      name += " " +
              (steps[i].fn == Fn::identity ? name_of(steps[i].dtype) : describe(steps[i].fn).name);
    }
    cases.push_back(typed_case(name, map, shape, {inputs.size(), {shape, dtype}}, inputs));
    cases.back().relative = relative;
    cases.back().absolute = absolute;
  }
}

/// A step for each function of this arity that the type has.
std::vector<Map::Step> functions_of(DType dtype, int arity) {
  std::vector<Map::Step> steps;
  for (const Fn fn : kScalarFunctions) {
    if (describe(fn).arity != arity || (dtype == kInt64 && integer_formula(fn) == nullptr))
      continue;
    steps.push_back({fn, {0, 1 % arity, 2 % arity}, dtype});
  }
  return steps;
}

Words wide_integers() {
  constexpr int64_t kOne = 1;
  return {0,
          1,
          -1,
          2,
          -2,
          3,
          -7,
          63,
          64,
          200,
          -129,
          kOne << 31,
          kOne << 32,
          (kOne << 53) + 1,
          kOne << 53,
          -(kOne << 53) - 1,
          0x123456789ABCDEF1,
          INT64_MAX,
          INT64_MIN,
          INT64_MIN + 1};
}

/// Ties, and values just beside them that a second rounding would turn into ties, for each type.
/// Then the limits of each type. None is a denormal float32, which devices may flush to zero.
Values awkward_reals() {
  Values sizes = {0,
                  0.5,
                  0.75,
                  1,
                  2.75,
                  127.9,
                  128,
                  255.5,
                  257,
                  65504,
                  65519.9,
                  65520,
                  0x1p-14,
                  0x1p-24,
                  0x1p-25,
                  0x1.8p-24,
                  0x1.0000001p-25,
                  0x1p31,
                  0x1p32 + 5,
                  0x1p53 + 2,
                  0x1p63 - 1024,
                  0x1p63,
                  0x1p64,
                  0x1.ffp127,
                  0x1.fffffep127,
                  0x1.ffffffp127,
                  1e-300,
                  1e300,
                  HUGE_VAL,
                  NAN};
  for (const double half_step : {0x1p-8, 0x1p-11, 0x1p-24}) {
    for (const double tie : {1 + half_step, 1 + 3 * half_step, 2 - half_step}) {
      for (const double nudge : {0.0, 0x1p-23, 0x1p-50, -0x1p-50}) sizes.push_back(tie + nudge);
    }
  }
  Values values = sizes;
  for (const double size : sizes) values.push_back(-size);
  return values;
}

Words values_to_convert(DType dtype) {
  if (dtype == kFloat32 || dtype == kFloat64) return words_in(dtype, awkward_reals());
  Words words(256);
  std::iota(words.begin(), words.end(), 0);
  if (is_real(dtype)) {
    // Every exponent, in steps that vary the fraction, but again no denormal float32.
    words = words_in(dtype, awkward_reals());
    for (int64_t word = 1; word < 1 << 16; word += 31) {
      if (dtype == DType::kFloat16 || (word & 0x7F80) != 0) words.push_back(word);
    }
  } else if (size_of(dtype) > 1) {
    for (const int64_t word : wide_integers()) words.push_back(word);
    for (const int64_t word : {2049, 2051, 65519, 65520, 257, 259, (1 << 24) + 1, INT32_MAX})
      words.push_back(word);
    // By way of float64, these would round to another float32 and another bfloat16.
    for (const int64_t word : {0x1000001000000001, 0x1010000000000001}) {
      words.insert(words.end(), {word, -word});
    }
  }
  return words;
}

/// (uint8 pixels, float16 scale, int32 count, bool mask), through every working type and back.
KernelCase mixed_case(const Shape& shape) {
  const Map map = {{0x1p40 + 1, 0.1, 3},
                   {{Fn::multiply_add, {0, 1, 6}, kFloat32},
                    {Fn::identity, {7}, DType::kBfloat16},
                    {Fn::multiply_add, {2, 4, 8}, kInt64},
                    {Fn::where, {3, 9, 6}, kInt64},
                    {Fn::multiply, {10, 5}, kFloat64},
                    {Fn::identity, {10}, DType::kInt8},
                    {Fn::greater, {11, 8}, kFloat64},
                    {Fn::identity, {13}, DType::kBool}},
                   {8, 10, 11, 12, 14}};
  const std::vector<TensorType> types = {{shape, DType::kUint8},
                                         {{shape[1]}, DType::kFloat16},
                                         {{shape[0], 1}, DType::kInt32},
                                         {shape, DType::kBool}};
  return typed_case("mixed", map, shape, types,
                    {whole_words(noise(element_count(shape), 0, 0, 256)),
                     words_in(DType::kFloat16, noise(shape[1], 1, 0.5, 4)),
                     whole_words(noise(shape[0], 2, -1e6, 1e6)),
                     whole_words(noise(element_count(shape), 3, 0, 3))});
}

/// Each output overwrites an input of another type, which the other output needs.
KernelCase exchange_case(DType real, DType integer, int64_t size) {
  const Map map = {{2}, {{Fn::multiply, {0, 2}, real}, {Fn::identity, {1}, integer}}, {3, 4}};
  KernelCase c =
      typed_case("exchange " + name_of(real), map, {size}, {{{size}, real}, {{size}, integer}},
                 {words_in(real, noise(size, 0)), whole_words(noise(size, 1, -1e6, 1e6))});
  c.in_place = {{0, 1}, {1, 0}};
  return c;
}

}  // namespace

KernelCases conversion_cases() {
  std::vector<Map::Step> casts(dtype_names().size());
  for (size_t to = 0; to < casts.size(); ++to) casts[to].dtype = static_cast<DType>(to);
  KernelCases cases;
  for (const Map::Step& cast : casts) {
    add_side_by_side(cases, "cast", casts, cast.dtype, {values_to_convert(cast.dtype)});
  }
  // Images arrive as bytes, and the CPU has a kernel for just this.
  for (const int64_t size : {1, 6, 64, 67, 40003}) {
    add_side_by_side(cases, "cast", {Map::Step{}}, DType::kUint8,
                     {whole_words(noise(size, 1, 0, 256))});
  }
  return cases;
}

KernelCases integer_function_cases() {
  KernelCases cases;
  for (int arity = 1; arity <= 3; ++arity) {
    add_side_by_side(cases, "edges of", functions_of(kInt64, arity), kInt64,
                     combinations(wide_integers(), arity));
  }
  return cases;
}

KernelCases float64_function_cases() {
  const Values special = {NAN,     HUGE_VAL, -HUGE_VAL,  0,       1,        -1,          0.5,
                          -0.5,    2.5,      -1.5,       3,       0x1p-400, 1 - 0x1p-53, 170.25,
                          -160.25, 700,      0x1p52 + 1, 0x1p400, -0x1p400};
  KernelCases cases;
  for (int arity = 1; arity <= 3; ++arity) {
    const auto add = [&](const char* kind, const std::vector<Values>& values, double absolute) {
      std::vector<Words> inputs(arity);
      for (int i = 0; i < arity; ++i) inputs[i] = words_in(kFloat64, values[i]);
      add_side_by_side(cases, kind, functions_of(kFloat64, arity), kFloat64, inputs, 1e-12,
                       absolute);
    };
    add("ordinary", {fine_noise(203, 0), fine_noise(203, 1), fine_noise(203, 2)}, 1e-14);
    add("wide", {fine_noise(301, 3, -12, 12), fine_noise(301, 4, -3, 3), fine_noise(301, 5)},
        1e-13);
    add("special", combinations(special, arity), 1e-14);
    // Near zero, results must be accurate however small they are.
    if (arity == 1) add("tiny", {fine_noise(50, 6, -1e-9, 1e-9)}, 0);
  }
  return cases;
}

KernelCases mixed_map_cases() {
  KernelCases cases;
  for (const Shape& shape : std::vector<Shape>{{2, 3}, {1501, 3}, {9, 1300}}) {
    cases.push_back(mixed_case(shape));
    cases.back().relative = 1e-15;  // The reference rounds a float64 product twice.
  }
  for (const int64_t size : {7, 20011}) {
    cases.push_back(exchange_case(kFloat32, DType::kInt32, size));
    cases.push_back(exchange_case(kFloat64, kInt64, size));
  }
  // A GPU converts float64 in another way when the Map also computes in it.
  Map casts = {{}, {{Fn::negative, {0}, kFloat64}}, {}};
  for (const DType to :
       {kFloat32, DType::kFloat16, DType::kBfloat16, kInt64, DType::kUint8, DType::kBool}) {
    casts.results.push_back(1 + static_cast<int>(casts.steps.size()));
    casts.steps.push_back({Fn::identity, {1}, to});
  }
  const Words reals = values_to_convert(kFloat64);
  const Shape shape = {static_cast<int64_t>(reals.size())};
  cases.push_back(typed_case("computed casts", casts, shape, {{shape, kFloat64}}, {reals}));

  Map fill = {{-0x1p53 + 1}, {}, {1, 2, 3, 4, 5, 6}};
  for (const DType to :
       {kFloat64, DType::kFloat16, DType::kBfloat16, kInt64, DType::kInt8, DType::kBool}) {
    fill.steps.push_back({Fn::identity, {0}, to});
  }
  cases.push_back(typed_case("fill", fill, {1031}, {}, {}));
  return cases;
}

}  // namespace mx::test
