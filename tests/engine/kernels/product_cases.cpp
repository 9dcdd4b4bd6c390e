#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/cases.h"
#include "kernels/scalar_reference.h"

namespace mx::test {
namespace {

/// Far below 1 / 64, the least that one wrong term changes a sum by.
constexpr double kTolerance = 1e-4;

/// Multiples of 1 / 8, whose products add up exactly in any order.
Values eighths(int64_t count, uint32_t seed) {
  Values values = noise(count, seed);
  for (double& value : values) value = std::round(value * 8) / 8;
  return values;
}

KernelCase product_case(const std::string& name, const Primitive& op, const Values& a,
                        const Values& b, const Values& expected) {
  const auto type = [](const Values& v) { return TensorType{{static_cast<int64_t>(v.size())}}; };
  return {name, {op, {type(a), type(b)}, {type(expected)}}, {a, b}, {expected}, 0, kTolerance};
}

void add_epilogue(const Epilogue& epilogue, int64_t width, KernelCase& c) {
  const Values bias = epilogue.bias ? eighths(width, 3) : Values(width);
  if (epilogue.bias) {
    c.spec.inputs.push_back({{width}});
    c.inputs.push_back(bias);
  }
  Values& y = c.expected[0];
  for (size_t i = 0; i < y.size(); ++i) {
    y[i] = evaluate(epilogue.activation, static_cast<float>(y[i] + bias[i % width]), 0, 0);
  }
}

KernelCase matmul_case(const MatMul& op, bool has_nan = false) {
  Values a = eighths(op.batch * op.m * op.k, 0);
  if (has_nan) a[a.size() / 2] = NAN;
  const Values b = eighths(op.batch * op.k * op.n, 1);
  Values c(op.batch * op.m * op.n);
  for (int64_t at = 0; at < op.batch * op.m * op.n; ++at) {
    const int64_t i = at / op.n % op.m;
    const int64_t j = at % op.n;
    const double* left = &a[at / op.n / op.m * op.m * op.k];
    const double* right = &b[at / op.n / op.m * op.k * op.n];
    double sum = 0;
    for (int64_t k = 0; k < op.k; ++k) {
      sum += left[op.transpose_a ? k * op.m + i : i * op.k + k] *
             right[op.transpose_b ? j * op.k + k : k * op.n + j];
    }
    c[at] = sum;
  }
  const std::string family =
      std::string("MatMul ") + (op.transpose_a ? 'T' : 'N') + (op.transpose_b ? 'T' : 'N');
  KernelCase result = product_case(case_name(family, {op.batch, op.m, op.n, op.k}), op, a, b, c);
  add_epilogue(op.epilogue, op.n, result);
  return result;
}

/// A product of (batch, m, n, k), in each transposition.
void add_typed_products(KernelCases& cases, const Shape& s, bool with_int64) {
  const auto scale = [](Values& values, double factor) {
    for (double& value : values) value *= factor;
  };
  for (int flips = 0; flips < 4; ++flips) {
    KernelCase c = matmul_case({s[0], s[1], s[2], s[3], flips / 2 == 1, flips % 2 == 1, {}});
    for (Values& input : c.inputs) scale(input, 8);
    scale(c.expected[0], 64);
    if (with_int64) cases.push_back(scaled_to_int64(c));
    // Sums stay exact, and are no longer floats.
    for (Values* values : {&c.inputs[0], &c.expected[0]}) scale(*values, 1 + 0x1p-30);
    cases.push_back(in_type(c, DType::kFloat64));
  }
}

/// The input pixel under one tap of an output pixel, or -1 in the padding.
int64_t source_pixel(const Window& w, int64_t pixel, int64_t tap) {
  int64_t source = 0;
  int64_t scale = 1;
  for (int axis = 2; axis >= 0; --axis) {
    const int64_t coordinate = pixel % w.output[axis] * w.stride[axis] - w.pad[axis] +
                               tap % w.kernel[axis] * w.dilate[axis];
    if (coordinate < 0 || coordinate >= w.input[axis]) return -1;
    source += coordinate * scale;
    scale *= w.input[axis];
    pixel /= w.output[axis];
    tap /= w.kernel[axis];
  }
  return source + pixel * scale;
}

/// Sets the output's extents to the windows that fit.
Convolution convolution(Window w, int64_t in_channels, int64_t out_channels, int64_t groups = 1) {
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t reach = (w.kernel[axis] - 1) * w.dilate[axis] + 1;
    w.output[axis] = (w.input[axis] + 2 * w.pad[axis] - reach) / w.stride[axis] + 1;
  }
  return {Convolution::Pass::kForward, w, in_channels, out_channels, groups, {}};
}

Window square(int64_t batch, int64_t size, int64_t kernel, int64_t stride, int64_t pad) {
  return {batch,     {1, size, size}, {}, {1, kernel, kernel}, {1, stride, stride},
          {1, 1, 1}, {0, pad, pad}};
}

constexpr Epilogue kEpilogues[] = {{true, Fn::identity},
                                   {true, Fn::relu},
                                   {false, Fn::relu},
                                   {true, Fn::tanh},
                                   {false, Fn::sigmoid}};

/// The same on every platform, unlike the standard distributions.
class Dice {
 public:
  explicit Dice(uint32_t seed) : bits_(seed) {}
  int64_t roll(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits_()) % (high - low + 1);
  }
  bool flip() { return roll(0, 1) == 1; }

 private:
  std::mt19937 bits_;
};

Convolution random_convolution(Dice& dice) {
  Window w;
  w.batch = dice.roll(1, 4);
  const int64_t axes = dice.roll(1, 3);
  const bool is_strided = dice.flip();
  for (int64_t axis = 3 - axes; axis < 3; ++axis) {
    w.kernel[axis] = dice.roll(1, 6 - axes);
    w.stride[axis] = is_strided ? dice.roll(1, 3) : 1;
    w.dilate[axis] = dice.flip() ? dice.roll(1, 3) : 1;
    w.pad[axis] = dice.roll(0, 4 - axes);
    const int64_t least = (w.kernel[axis] - 1) * w.dilate[axis] + 1 - 2 * w.pad[axis];
    w.input[axis] = std::max<int64_t>(least, 1) + dice.roll(0, 40 / (axes * axes));
  }
  const int64_t groups = dice.flip() ? 1 : dice.roll(1, 4);
  const auto channels = [&] { return groups * dice.roll(1, dice.flip() ? 3 : 40 / groups); };
  const int64_t in_channels = channels();
  return convolution(w, in_channels, channels(), groups);
}

}  // namespace

KernelCases matmul_cases() {
  // Dense layers, vectors, and then extents beyond each kind of block.
  const Shape shapes[] = {{1, 16, 32, 60},   {1, 16, 2, 32},   {1, 100, 10, 64},  {1, 1, 1, 1},
                          {1, 1, 70, 300},   {1, 70, 1, 300},  {1, 33, 47, 1},    {2, 37, 150, 270},
                          {1, 1600, 17, 20}, {1, 17, 530, 20}, {1, 17, 18, 4200}, {7, 20, 40, 90}};
  KernelCases cases;
  for (const Shape& s : shapes) {
    for (int flips = 0; flips < 4; ++flips) {
      cases.push_back(matmul_case({s[0], s[1], s[2], s[3], flips / 2 == 1, flips % 2 == 1, {}}));
    }
  }
  // Large enough for blocks of the first operand to be copied.
  cases.push_back(matmul_case({1, 300, 130, 270, true, false, {}}));
  cases.push_back(matmul_case({1, 9, 800, 21, true, true, {}}));
  cases.push_back(matmul_case({1, 130, 260, 1030, false, true, {}}));
  // Every width of tile, with rows left over for each lower one.
  for (int64_t n = 1; n <= 66; ++n) cases.push_back(matmul_case({1, 23, n, 5, false, false, {}}));
  Dice dice(1);
  for (int i = 0; i < 40; ++i) {
    cases.push_back(matmul_case({dice.roll(1, 3),
                                 dice.roll(1, 40),
                                 dice.roll(1, 90),
                                 dice.roll(1, 70),
                                 dice.flip(),
                                 dice.flip(),
                                 {}}));
  }
  return cases;
}

KernelCases typed_matmul_cases() {
  KernelCases cases;
  for (const Shape& s : std::vector<Shape>{
           {1, 1, 1, 1}, {1, 33, 47, 70}, {3, 5, 9, 20}, {2, 530, 3, 4}, {1, 2, 530, 3}}) {
    add_typed_products(cases, s, true);
  }
  return cases;
}

KernelCases thin_matmul_cases() {
  KernelCases cases;
  // Vectors, each height of tile, and a k long enough to be packed in pieces.
  for (const Shape& s : std::vector<Shape>{{1, 1, 1, 37},
                                           {1, 1, 45, 1},
                                           {1, 45, 1, 1},
                                           {2, 1, 4205, 11},
                                           {1, 4205, 1, 3},
                                           {1, 7, 45, 35},
                                           {1, 45, 7, 35},
                                           {1, 8, 601, 9},
                                           {1, 3, 13, 1403}}) {
    add_typed_products(cases, s, false);
  }
  // The first two are cut along k, and the last into blocks.
  for (const Shape& s : std::vector<Shape>{{1, 1, 13, 9001}, {2, 9, 10, 4001}, {1, 260, 60, 41}}) {
    add_typed_products(cases, s, true);
  }
  return cases;
}

KernelCases convolution_passes(const Convolution& op) {
  const Window& w = op.window;
  const int64_t taps = volume(w.kernel);
  const int64_t inputs = op.in_channels / op.groups;
  const Values x = eighths(w.batch * volume(w.input) * op.in_channels, 0);
  const Values weights = eighths(op.out_channels * inputs * taps, 1);
  const Values g = eighths(w.batch * volume(w.output) * op.out_channels, 2);
  Values y(g.size());
  Values dx(x.size());
  Values dw(weights.size());
  for (int64_t pixel = 0; pixel < w.batch * volume(w.output); ++pixel) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t source = source_pixel(w, pixel, tap);
      for (int64_t o = 0; source >= 0 && o < op.out_channels; ++o) {
        const int64_t out = pixel * op.out_channels + o;
        const int64_t group = o / (op.out_channels / op.groups);
        for (int64_t i = 0; i < inputs; ++i) {
          const int64_t in = source * op.in_channels + group * inputs + i;
          const int64_t weight = (o * inputs + i) * taps + tap;
          y[out] += x[in] * weights[weight];
          dx[in] += g[out] * weights[weight];
          dw[weight] += g[out] * x[in];
        }
      }
    }
  }
  const auto pass = [&](Convolution::Pass which) {
    return Convolution{which, w, op.in_channels, op.out_channels, op.groups, {}};
  };
  const std::string name = case_name("Convolution", {w.batch, w.input[0], w.input[1], w.input[2],
                                                     op.in_channels, op.out_channels, op.groups});
  KernelCases cases = {product_case(name, op, x, weights, y),
                       product_case("data gradient of " + name,
                                    pass(Convolution::Pass::kDataGradient), g, weights, dx),
                       product_case("weight gradient of " + name,
                                    pass(Convolution::Pass::kWeightGradient), g, x, dw)};
  add_epilogue(op.epilogue, op.out_channels, cases[0]);
  return cases;
}

KernelCases convolution_cases() {
  std::vector<Convolution> layers = {
      // LeNet's and ResNet's.
      convolution(square(3, 28, 5, 1, 0), 1, 20), convolution(square(3, 12, 5, 1, 0), 20, 50),
      convolution(square(4, 32, 3, 1, 1), 3, 16), convolution(square(2, 24, 3, 1, 1), 16, 16),
      convolution(square(5, 16, 3, 2, 1), 16, 32), convolution(square(5, 16, 1, 2, 0), 32, 64),
      // So few windows that threads share the channels instead.
      convolution(square(1, 3, 3, 1, 1), 70, 130),
      // Depthwise, and with two filters a channel.
      convolution(square(3, 14, 3, 1, 1), 75, 75, 75),
      convolution(square(3, 15, 3, 2, 1), 19, 19, 19),
      convolution(square(1, 4, 3, 1, 1), 700, 700, 700),
      convolution(square(2, 9, 3, 1, 0), 5, 10, 5),
      // Windows wholly in the padding, and one that is the whole image.
      convolution(square(2, 4, 2, 1, 3), 3, 5), convolution(square(3, 6, 6, 1, 0), 7, 9),
      // A line longer than the windows handled at once.
      convolution({2, {1, 1, 5000}, {}, {1, 1, 3}, {1, 1, 2}, {1, 1, 2}, {0, 0, 2}}, 2, 3)};
  Dice dice(2);
  for (int i = 0; i < 60; ++i) layers.push_back(random_convolution(dice));
  for (int i = 0; i < 30; ++i) {
    const int64_t channels = dice.roll(2, 40);
    layers.push_back(convolution(random_convolution(dice).window, channels, channels, channels));
  }
  KernelCases cases;
  for (const Convolution& layer : layers) {
    for (KernelCase& c : convolution_passes(layer)) cases.push_back(std::move(c));
  }
  return cases;
}

KernelCases matmul_epilogue_cases() {
  KernelCases cases;
  for (const Epilogue epilogue : kEpilogues) {
    cases.push_back(matmul_case({1, 50, 85, 300, false, true, epilogue}, true));
    cases.push_back(matmul_case({2, 5, 3, 40, false, true, epilogue}, true));
    // The epilogue must wait for the last block of a long sum.
    cases.push_back(matmul_case({1, 16, 17, 4200, false, false, epilogue}));
  }
  return cases;
}

KernelCases convolution_epilogue_cases() {
  KernelCases cases;
  for (const Epilogue epilogue : kEpilogues) {
    for (Convolution layer :
         {convolution(square(2, 12, 5, 1, 0), 1, 20), convolution(square(2, 5, 3, 1, 1), 66, 38, 2),
          convolution(square(2, 6, 3, 2, 1), 70, 70, 70)}) {
      layer.epilogue = epilogue;
      cases.push_back(convolution_passes(layer)[0]);
    }
  }
  return cases;
}

KernelCases winograd_cases() {
  std::vector<Convolution> layers = {
      // Several steps of tiles for each thread, then several panels of channels.
      convolution(square(5, 22, 3, 1, 1), 16, 16), convolution(square(4, 12, 5, 1, 0), 20, 50),
      convolution(square(1, 5, 3, 1, 1), 70, 130),
      // One pixel, and tiles wholly in the padding.
      convolution(square(1, 1, 3, 1, 1), 1, 1), convolution(square(2, 2, 3, 1, 7), 3, 5)};
  for (const Epilogue epilogue : kEpilogues) {
    layers.push_back(convolution(square(2, 5, 3, 1, 1), 3, 70));
    layers.back().epilogue = epilogue;
  }
  Dice dice(3);
  for (int i = 0; i < 20; ++i) {
    Window w = square(dice.roll(1, 3), 1, dice.flip() ? 3 : 5, 1, 0);
    for (const int axis : {1, 2}) {
      w.pad[axis] = dice.roll(0, 2);
      w.input[axis] = w.kernel[axis] + dice.roll(0, 8);
    }
    const int64_t in_channels = dice.roll(1, 40);
    layers.push_back(convolution(w, in_channels, dice.roll(1, 40)));
  }
  KernelCases cases;
  for (const Convolution& layer : layers) {
    for (KernelCase& c : convolution_passes(layer)) {
      const auto [least, most] = std::minmax_element(c.expected[0].begin(), c.expected[0].end());
      c.absolute = 5e-6 * std::max({1.0, -*least, *most});
      cases.push_back(std::move(c));
    }
  }
  return cases;
}

}  // namespace mx::test
