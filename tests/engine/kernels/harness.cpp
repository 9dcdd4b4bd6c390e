#include "kernels/harness.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/backends.h"
#include "base/thread_pool.h"
#include "runtime/device.h"

namespace mx::test {
namespace {

using Bytes = std::vector<unsigned char>;

/// As a float this is NaN, so reading what was never written spoils a result.
constexpr unsigned char kSentinel = 0xFF;
constexpr size_t kFenceBytes = 128;

/// Device memory between two fences.
class Operand {
 public:
  Operand(const Bytes& contents, size_t misalignment, Context context)
      : lead_(kFenceBytes + misalignment),
        initial_(lead_ + contents.size() + kFenceBytes, kSentinel),
        memory_(NDArray::empty({static_cast<int64_t>(initial_.size())}, context, DType::kUint8)) {
    if (!contents.empty()) std::memcpy(initial_.data() + lead_, contents.data(), contents.size());
  }

  Address address() const { return memory_.address() + lead_; }
  void reset() const { memory_.write(initial_.data(), DType::kUint8); }

  /// Also checks the fences.
  Bytes read() const {
    Bytes all(initial_.size());
    memory_.read(all.data(), DType::kUint8);
    const size_t end = all.size() - kFenceBytes;
    EXPECT_EQ(std::memcmp(all.data(), initial_.data(), lead_), 0) << "wrote before an operand";
    EXPECT_EQ(std::memcmp(&all[end], &initial_[end], kFenceBytes), 0) << "wrote past an operand";
    return {all.data() + lead_, all.data() + end};
  }

 private:
  size_t lead_;
  Bytes initial_;
  NDArray memory_;
};

Bytes encode(const Values& values, const TensorType& type) {
  Bytes bytes(values.size() * size_of(type.dtype));
  convert(values.data(), DType::kFloat64, bytes.data(), type.dtype,
          static_cast<int64_t>(values.size()));
  return bytes;
}

Bytes encode(const Words& words, const TensorType& type) {
  const size_t size = size_of(type.dtype);
  Bytes bytes(words.size() * size);
  for (size_t i = 0; i < words.size(); ++i) std::memcpy(&bytes[i * size], &words[i], size);
  return bytes;
}

void compare(const Words& expected, size_t output, const Bytes& bytes) {
  Words actual(expected.size());
  ASSERT_EQ(actual.size() * sizeof(int64_t), bytes.size());
  std::memcpy(actual.data(), bytes.data(), bytes.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    FAIL() << "output " << output << ", element " << i << " is " << actual[i] << ", not "
           << expected[i];
  }
}

void compare(const KernelCase& c, size_t output, const Bytes& bytes) {
  if (c.expected_words.count(output) > 0)
    return compare(c.expected_words.at(output), output, bytes);
  const TensorType& type = c.spec.outputs[output];
  Values actual(element_count(type.shape));
  ASSERT_EQ(c.expected[output].size(), actual.size());
  convert(bytes.data(), type.dtype, actual.data(), DType::kFloat64, element_count(type.shape));
  const double* wanted = c.expected[output].data();
  const double* got = actual.data();
  for (size_t i = 0, size = actual.size(); i < size; ++i) {
    const double want = type.dtype == DType::kFloat32 ? static_cast<float>(wanted[i]) : wanted[i];
    if (got[i] == want || (std::isnan(got[i]) && std::isnan(want))) continue;
    if (std::isfinite(want) &&
        std::fabs(got[i] - want) <= c.absolute + c.relative * std::fabs(want))
      continue;
    FAIL() << "output " << output << ", element " << i << " is " << got[i] << ", not " << want
           << " (off by " << got[i] - want << ")";
  }
}

std::vector<Address> addresses(const std::vector<Operand>& operands) {
  std::vector<Address> all;
  all.reserve(operands.size());
  for (const Operand& operand : operands) all.push_back(operand.address());
  return all;
}

}  // namespace

void check_kernel(const KernelCase& c, Kernel& kernel, Context context) {
  SCOPED_TRACE(c.name);
  std::vector<Bytes> encoded;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  for (size_t i = 0; i < c.spec.inputs.size(); ++i) {
    encoded.push_back(c.input_words.count(i) > 0 ? encode(c.input_words.at(i), c.spec.inputs[i])
                                                 : encode(c.inputs[i], c.spec.inputs[i]));
    ASSERT_EQ(encoded[i].size(), c.spec.inputs[i].bytes());
    inputs.emplace_back(encoded[i], (i + 1) * size_of(c.spec.inputs[i].dtype), context);
  }
  for (const TensorType& type : c.spec.outputs) {
    outputs.emplace_back(Bytes(type.bytes(), kSentinel), 3 * size_of(type.dtype), context);
  }
  for (const auto& [output, input] : c.in_place) outputs[output] = inputs[input];

  Device& device = device_for(context);
  const Operand workspace(Bytes(kernel.workspace_bytes(), kSentinel), 0, context);
  const Operand packed(Bytes(kernel.packed_bytes(), kSentinel), 0, context);
  const std::vector<Address> from = addresses(inputs);
  const std::vector<Address> to = addresses(outputs);
  const auto run = [&] {
    for (const Operand& input : inputs) input.reset();
    for (const Operand& output : outputs) output.reset();
    workspace.reset();
    packed.reset();
    device.execute([&] {
      if (kernel.packed_bytes() > 0) kernel.pack(from[1], packed.address());
      kernel.run({from.data(), to.data(), workspace.address(), packed.address()});
    });
    workspace.read();
    packed.read();
    std::vector<Bytes> results;
    results.reserve(outputs.size());
    for (const Operand& output : outputs) results.push_back(output.read());
    return results;
  };

  const std::vector<Bytes> results = run();
  for (size_t i = 0; i < results.size(); ++i) compare(c, i, results[i]);
  for (size_t i = 0; i < inputs.size() && c.in_place.empty(); ++i) {
    EXPECT_TRUE(inputs[i].read() == encoded[i]) << "changed input " << i;
  }
  EXPECT_TRUE(run() == results) << "a second run gave other results";
}

Values noise(int64_t count, uint32_t seed, double low, double high) {
  Values values(count);
  uint64_t state = (seed + 1) * 0x9E3779B97F4A7C15U;
  for (double *value = values.data(), *end = value + count; value != end; ++value) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    *value = static_cast<float>(low + (high - low) * static_cast<double>(state >> 40) * 0x1p-24);
  }
  return values;
}

Values fine_noise(int64_t count, uint32_t seed, double low, double high) {
  Values values = noise(count, seed, low, high);
  const Values digits = noise(count, seed + 1000);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= 1 + digits[i] * 0x1p-25;
  return values;
}

Words whole_words(const Values& values, uint64_t factor, uint64_t offset) {
  Words words(values.size());
  for (size_t i = 0; i < words.size(); ++i) {
    const auto whole = static_cast<uint64_t>(static_cast<int64_t>(values[i]));
    words[i] = static_cast<int64_t>(whole * factor + offset);
  }
  return words;
}

KernelCase in_type(KernelCase c, DType dtype) {
  c.name += " of " + name_of(dtype);
  for (auto* operands : {&c.spec.inputs, &c.spec.outputs}) {
    for (TensorType& type : *operands) {
      if (type.dtype == DType::kFloat32) type.dtype = dtype;
    }
  }
  c.relative = std::min(c.relative, 1e-12);
  c.absolute = std::min(c.absolute, 1e-12);
  return c;
}

KernelCase scaled_to_int64(KernelCase c) {
  c.input_words[0] = whole_words(c.inputs[0], kHugeFactor);
  c.expected_words[0] = whole_words(c.expected[0], kHugeFactor);
  return in_type(std::move(c), DType::kInt64);
}

void check_kernels(const KernelCases& cases, Context context) {
  ASSERT_FALSE(cases.empty());
  for (const KernelCase& c : cases) check_kernel(c, *device_for(context).prepare(c.spec), context);
}

void check_cpu_kernels(const KernelCases& cases) {
  check_cpu_kernels(cases,
                    [](const KernelSpec& spec) { return device_for(Context{}).prepare(spec); });
}

void check_cpu_kernels(const KernelCases& cases,
                       FunctionRef<std::unique_ptr<Kernel>(const KernelSpec&)> make) {
  ASSERT_FALSE(cases.empty());
  const std::string usual_isa = instruction_set();
  const int usual_threads = thread_count();
  for (const int threads : {1, 3}) {
    set_thread_count(threads);
    for (const std::string& isa : instruction_sets()) {
      SCOPED_TRACE(isa + ", threads: " + std::to_string(threads));
      set_instruction_set(isa);
      for (const KernelCase& c : cases) check_kernel(c, *make(c.spec), Context{});
    }
  }
  set_instruction_set(usual_isa);
  set_thread_count(usual_threads);
}

}  // namespace mx::test
