#include "executor/invoke.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "graph/profiler.h"
#include "graph/program.h"

namespace mx {
namespace {

/// One operator, compiled for its parameters and its inputs' types. The inputs have the first
/// slots, and the outputs the slots from `first_output`.
struct CompiledCall {
  std::unique_ptr<Program> program;
  std::vector<TensorType> outputs;
  int first_output = 0;
};

/// A call takes its program out while it runs, so two threads never share one.
class CallCache {
 public:
  using Map = std::unordered_map<std::string, CompiledCall>;

  /// Never destroyed: at exit a device may be unable to free its kernels.
  static CallCache& get() {
    static auto* const instance = new CallCache;
    return *instance;
  }

  Map::node_type take(const std::string& key) {
    const std::lock_guard lock(mutex_);
    Map::node_type call = recent_.extract(key);
    return call ? std::move(call) : older_.extract(key);
  }

  /// Two generations bound the size, and keep what a loop uses while its scalars keep changing.
  void put(Map::node_type call) {
    const std::lock_guard lock(mutex_);
    if (recent_.size() >= kGeneration) older_ = std::exchange(recent_, {});
    recent_.insert(std::move(call));
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    recent_.clear();
    older_.clear();
  }

 private:
  static constexpr size_t kGeneration = 1024;
  std::mutex mutex_;
  Map recent_;
  Map older_;
};

std::string key_of(const Operator& op, const Attributes& attributes,
                   const std::vector<NDArray>& inputs, Context context) {
  std::string key = op.name;
  key.reserve(192);
  const auto add = [&](auto value) {
    const auto number = static_cast<int64_t>(value);
    key.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  add(context.type);
  add(context.id);
  add(inputs.size());
  for (const NDArray& input : inputs) {
    add(input.dtype());
    add(input.shape().size());
    for (const int64_t extent : input.shape()) add(extent);
  }
  for (const auto& [name, value] : attributes) {
    add(name.size());
    add(value.size());
    key.append(name).append(value);
  }
  return key;
}

CompiledCall compile(const Operator& op, Attributes attributes, const std::vector<NDArray>& inputs,
                     Context context) {
  op.count_variadic_inputs(attributes, inputs.size());
  Builder builder;
  Call call{builder, {}, false, {}};
  for (const NDArray& input : inputs) {
    call.inputs.push_back(builder.load(builder.add_slot(input.type())));
  }
  const Tensors results = op.lower(op.parse(attributes), call);
  for (const auto& [input, value] : call.updates) builder.store(input, value);
  CompiledCall compiled;
  compiled.first_output = static_cast<int>(builder.computation().slots.size());
  for (const Tensor& result : results) {
    compiled.outputs.push_back(result.type());
    builder.store(builder.add_slot(result.type()), result);
  }
  compiled.program = std::make_unique<Program>(builder, context);
  return compiled;
}

void check_outputs(const std::vector<NDArray>& outputs, const std::vector<TensorType>& types) {
  if (outputs.size() != types.size()) {
    fail(ErrorKind::kArgument, "`out` must have ", types.size(), " arrays, not ", outputs.size(),
         ".");
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (outputs[i].shape() != types[i].shape) {
      fail(ErrorKind::kShape, "`out` has dim ", outputs[i].shape(), ", but the result has dim ",
           types[i].shape, ".");
    }
  }
}

std::vector<NDArray> run(const CompiledCall& call, const std::vector<NDArray>& inputs,
                         Context context, std::vector<NDArray> outputs) {
  if (!outputs.empty()) check_outputs(outputs, call.outputs);
  std::vector<NDArray> results;
  const auto can_write_to = [&](const NDArray& out, DType dtype) {
    const auto overlaps = [&](const NDArray& other) { return other.shares_memory_with(out); };
    return out.dtype() == dtype && out.context() == context &&
           std::none_of(inputs.begin(), inputs.end(), overlaps) &&
           std::none_of(results.begin(), results.end(), overlaps);
  };
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const TensorType& type = call.outputs[i];
    const bool is_direct = !outputs.empty() && can_write_to(outputs[i], type.dtype);
    results.push_back(is_direct ? outputs[i] : NDArray::empty(type.shape, context, type.dtype));
    call.program->bind(call.first_output + static_cast<int>(i), results[i]);
  }
  for (size_t i = 0; i < inputs.size(); ++i) call.program->bind(static_cast<int>(i), inputs[i]);
  call.program->run();
  call.program->release();
  if (outputs.empty()) return results;
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].copy_from(results[i]);
  return outputs;
}

}  // namespace

std::vector<NDArray> invoke(const Operator& op, Attributes attributes,
                            const std::vector<NDArray>& inputs, Context context,
                            std::vector<NDArray> outputs) {
  if (!inputs.empty()) context = inputs[0].context();
  const profiler::ImperativeScope scope(op.name);
  return with_label([&] { return op.name; },
                    [&] {
                      const std::string key = key_of(op, attributes, inputs, context);
                      CallCache::Map::node_type call = CallCache::get().take(key);
                      if (!call) {
                        CallCache::Map fresh;
                        fresh.emplace(key, compile(op, std::move(attributes), inputs, context));
                        call = fresh.extract(key);
                      }
                      outputs = run(call.mapped(), inputs, context, std::move(outputs));
                      CallCache::get().put(std::move(call));
                      return std::move(outputs);
                    });
}

void clear_invoke_cache() { CallCache::get().clear(); }

}  // namespace mx
